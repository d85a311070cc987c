"""Searches platforms for profiles, and collects their histories."""
