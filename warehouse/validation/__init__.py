"""Great Expectations, and the suites that it runs."""
