"""Which due feeds go first when a platform's quota cannot serve them all."""

from typing import NamedTuple

from nextpoll.scheduling.urgency import urgency


class DueFeed(NamedTuple):
    feed_key: int
    server: str
    next_poll_at: int
    succeeded_at: int | None
    posts_per_day: float
    weight: float


def rank(feed: DueFeed, now: int) -> tuple[int, float, int]:
    """Returns a key that sorts the most urgent feed first."""
    rate = feed.weight * feed.posts_per_day
    return *urgency(feed.next_poll_at, feed.succeeded_at, rate, now), feed.feed_key
