"""What a web sample's metadata can group, and how far to trust it. After Mengel (2022)."""
