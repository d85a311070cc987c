"""Crawls towards the pages of a topic."""
