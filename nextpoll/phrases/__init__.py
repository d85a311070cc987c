"""Finds a glossary's hard phrases in a site's pages. After Haimerl (2019)."""
