"""The parts of the ``forecast`` policy: what it learns about a feed, and how it places polls."""
