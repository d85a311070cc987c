"""The decisions of live polling, on plain data: when next, at what price, and who is healthy."""
