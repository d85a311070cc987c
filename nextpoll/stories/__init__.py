"""Groups posts into story trees, and ranks those for a query."""
