"""Which due feeds go first when a platform's quota cannot serve them all."""

from typing import NamedTuple

from nextpoll.times import DAY, WEEK


class DueFeed(NamedTuple):
    feed_key: int
    server: str
    next_poll_at: int
    succeeded_at: int | None
    posts_per_day: float
    weight: float


def rank(feed: DueFeed, now: int) -> tuple[int, float, int]:
    """Returns a key that sorts the most urgent feed first.

    Posts that arrive at the rate r have, after the time t, waited r t² / 2 in all. A feed that
    is a week overdue goes before the others, so that none starves.
    """
    unseen = now - (feed.succeeded_at or feed.next_poll_at - DAY)
    starving_since = feed.next_poll_at if feed.next_poll_at < now - WEEK else now
    return starving_since, -feed.weight * feed.posts_per_day * unseen**2, feed.feed_key
