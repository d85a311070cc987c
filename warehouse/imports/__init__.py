"""Post histories from files."""
