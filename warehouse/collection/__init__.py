"""Searching and collecting: keywords, profiles, the queue, quotas and raw responses."""
