"""The crawl base that samples, site indexes and focused crawls share, and the sampling spiders."""
