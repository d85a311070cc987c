"""Which policy suits which feed: features, labels, selectors and their evaluation."""
