"""When to poll a feed: policies, their replay over histories, and its metrics."""
