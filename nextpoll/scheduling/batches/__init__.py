"""Asks about many feeds in one request, and fetches those that have changed."""
