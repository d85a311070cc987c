"""The search index of posts, which the monitor and the stories share."""
