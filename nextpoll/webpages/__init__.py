"""What every feature that reads the web shares: URLs, robots rules and the content of pages."""
