"""Samples of the web, and their analysis."""
