"""The study: which feeds take part, how each policy does on them, and the report."""
