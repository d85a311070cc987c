"""The report on a sample of the web."""
