"""What the monitor reads and keeps: the search index, totals, alerts and backups."""
