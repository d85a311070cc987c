"""Sorts the posts of a poll or a push into known and new, and measures the new ones' delay."""

from collections.abc import Sequence
from typing import NamedTuple

from nextpoll.polling.schedule import Schedule
from nextpoll.posts import Post
from nextpoll.times import DAY
from scrapers.platforms.adapter import Adapter
from warehouse.database import Connection, storable
from warehouse.feeds.revisions import posts_alike
from warehouse.polling.polls import Head, LogEntry, PollOutcome, post_heads


class Sifted(NamedTuple):
    """``posts`` are under their final ids, and ``keys`` holds those of the stored ones."""

    posts: list[Post]
    new: list[Post]
    keys: dict[str, int]


def sift(connection: Connection, feed_key: int, adapter: Adapter, found: Sequence[Post]) -> Sifted:
    heads = _heads(connection, feed_key, found)
    # Looking for lookalikes reads the feed's whole history, and most polls find nothing new.
    if adapter.needs_stored_posts and not all(_is_same(p, heads.get(p.post_id)) for p in found):
        named = adapter.identify(found, posts_alike(connection, feed_key, found))
        if any(old.post_id != new.post_id for old, new in zip(found, named, strict=True)):
            found, heads = named, _heads(connection, feed_key, named)
    posts = list({post.post_id: post for post in found}.values())
    new = [post for post in posts if post.post_id not in heads]
    return Sifted(posts, new, {post_id: head.key for post_id, head in heads.items()})


def log_entry(
    schedule: Schedule, now: int, outcome: PollOutcome, new: Sequence[Post] = ()
) -> LogEntry:
    """What the first poll finds has no delay, and neither has a post backdated by days."""
    since = now + 1 if schedule.succeeded_at is None else schedule.succeeded_at - DAY
    times = (post.published_at for post in new)
    delays = [now - time for time in times if time is not None and since <= time <= now]
    feed = (schedule.feed_key, schedule.dataset, schedule.platform)
    return LogEntry(*feed, now, outcome.value, len(new), len(delays), sum(delays))


def _heads(connection: Connection, feed_key: int, posts: Sequence[Post]) -> dict[str, Head]:
    return post_heads(connection, feed_key, [storable(post.post_id) or "" for post in posts])


def _is_same(post: Post, head: Head | None) -> bool:
    return head is not None and head[1:] == (post.url, post.title, post.published_at)
