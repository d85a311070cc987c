"""Crawls: their frontiers, pages and links."""
