"""Fetches the pages of posts for their main text."""
