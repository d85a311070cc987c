"""From keywords to feeds, and from feeds to their histories."""
