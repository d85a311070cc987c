"""What a study reads and derives: snapshots and plans."""
