"""The live poller, and its WebSub subscriber."""
