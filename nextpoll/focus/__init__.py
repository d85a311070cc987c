"""Focused crawling: which pages are on a topic, which to fetch next, and which to ask about."""
