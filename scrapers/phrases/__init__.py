"""Finds and fetches all pages of one site, for its phrase index."""
