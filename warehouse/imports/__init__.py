"""Imports post histories from files."""
