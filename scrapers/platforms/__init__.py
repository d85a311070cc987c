"""An adapter for each platform, and what calls them and stores their answers."""
