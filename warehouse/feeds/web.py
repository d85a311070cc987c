"""Adds web feeds to a dataset, and lists them."""

from collections.abc import Mapping

import sqlalchemy as sa

from nextpoll.posts import FeedState
from warehouse.database import Connection, insert_rows, storable
from warehouse.datasets import add_feed, drop_sample, lock_dataset
from warehouse.tables.posts import feeds

WEB = "web"


def watch_urls(
    connection: Connection,
    dataset: str,
    titles: Mapping[str, str | None],
    now: int,
    moves: Mapping[str, str] | None = None,
) -> int:
    """Watch these feeds, whose ids are their URLs, and count those not watched before.

    ``moves`` says where URLs lead for good. Of those that lead to one feed, the first counts.
    """
    lock_dataset(connection, dataset)
    if titles:
        drop_sample(connection, dataset)
    watched, imported = set(), set()
    query = sa.select(feeds.c.feed_id, feeds.c.source).where(feeds.c.dataset == dataset)
    for feed_id, source in connection.execute(query):
        if source is None:
            imported.add(feed_id)
        else:
            watched |= {feed_id, source}
    rows, added = [], 0
    for url, title in titles.items():
        source = (moves or {}).get(url, url)
        if url in watched or source in watched:
            continue
        watched.add(source)
        added += 1
        if url in imported:
            add_feed(connection, dataset, url, platform=WEB, source=source, title=title, now=now)
        else:
            rows.append((dataset, url, WEB, FeedState.ACTIVE.value, source, storable(title), now))
    columns = ("dataset", "feed_id", "platform", "state", "source", "title", "added_at")
    insert_rows(connection, feeds, columns, rows)
    return added


def watched_urls(connection: Connection, dataset: str) -> dict[str, str | None]:
    """The titles of the web feeds that are not gone, by their present address."""
    query = (
        sa.select(feeds.c.source, feeds.c.title)
        .where(feeds.c.dataset == dataset, feeds.c.platform == WEB, feeds.c.source.is_not(None))
        .where(feeds.c.state != FeedState.GONE.value)
        .order_by(feeds.c.key)
    )
    return {row.source: row.title for row in connection.execute(query)}


def feed_count(connection: Connection, dataset: str) -> int:
    """Of all platforms, without those that were only imported."""
    query = sa.select(sa.func.count()).where(
        feeds.c.dataset == dataset, feeds.c.source.is_not(None)
    )
    return connection.scalar(query) or 0
