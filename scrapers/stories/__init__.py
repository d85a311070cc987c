"""Fetches the sentence model that the semantic method of stories needs."""
