"""Validates tables with Great Expectations."""
