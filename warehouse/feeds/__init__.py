"""A feed's life in the warehouse: adding it, its profile, revising its posts and removing it."""
