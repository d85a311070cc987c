"""All network traffic: spiders, platform adapters and the poller."""
