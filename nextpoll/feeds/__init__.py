"""Reads RSS, Atom, JSON Feed and OPML, as publishers really write them."""
