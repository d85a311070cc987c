"""Stores what a study reads and derives: snapshots and plans."""
