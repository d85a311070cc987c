"""Turns what the user names into feeds to watch."""
