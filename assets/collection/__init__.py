"""These assets lead from keywords to feeds, and from feeds to their histories."""
