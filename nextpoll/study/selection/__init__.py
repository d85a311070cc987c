"""Learns which policy suits which feed, with features, labels, selectors and their evaluation."""
