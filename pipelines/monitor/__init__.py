"""The processes of ``nextpoll up``."""
