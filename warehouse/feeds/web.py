"""Adds web feeds to a dataset, and lists them."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from nextpoll.feeds.opml import OpmlFeed
from nextpoll.ids import bounded_id
from nextpoll.posts import FeedState
from nextpoll.webpages.urls import address_key
from warehouse.database import Connection, insert_rows, storable
from warehouse.datasets import HIDDEN_DATASET, add_feed, drop_sample, lock_dataset
from warehouse.feeds.tags import tags_by_feed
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

    ``moves`` says where URLs lead for good. Of those that lead to one feed, or that spell
    one address in different ways, the first counts.
    """
    lock_dataset(connection, dataset)
    if titles:
        drop_sample(connection, dataset)
    watched, imported = set(), {}
    query = sa.select(feeds).where(feeds.c.dataset.in_([dataset, HIDDEN_DATASET]))
    for feed in connection.execute(query):
        if feed.source is None:
            imported[address_key(feed.feed_id)] = feed.feed_id
        elif feed.dataset == dataset:
            watched |= set(map(address_key, {feed.feed_id, feed.source}))
    rows, added = [], 0
    for url, title in titles.items():
        source = (moves or {}).get(url, url)
        keys = {address_key(url), address_key(source)}
        if not keys.isdisjoint(watched):
            continue
        watched |= keys
        added += 1
        if feed_id := imported.get(address_key(url)):
            add_feed(
                connection, dataset, feed_id, platform=WEB, source=source, title=title, now=now
            )
        else:
            state = FeedState.ACTIVE.value
            rows.append((dataset, bounded_id(url), WEB, state, source, storable(title), now))
    columns = ("dataset", "feed_id", "platform", "state", "source", "title", "added_at")
    insert_rows(connection, feeds, columns, rows)
    return added


def watched_urls(connection: Connection, dataset: str) -> dict[str, str | None]:
    """Return the titles of the web feeds that are not gone, by their present address."""
    query = (
        sa.select(feeds.c.source, feeds.c.title)
        .where(feeds.c.dataset == dataset, feeds.c.platform == WEB, feeds.c.source.is_not(None))
        .where(feeds.c.state != FeedState.GONE.value)
        .order_by(feeds.c.key)
    )
    return {row.source: row.title for row in connection.execute(query)}


def keys_by_url(connection: Connection, dataset: str, urls: Iterable[str]) -> dict[str, int]:
    """Return the keys of the web feeds that were added under these addresses, or moved there."""
    query = sa.select(*feeds.c["key", "feed_id", "source"]).filter_by(dataset=dataset, platform=WEB)
    rows = connection.execute(query.where(feeds.c.source.is_not(None))).all()
    exact = {url: key for key, *addresses in rows for url in addresses}
    found = {url: exact.get(url, 0) for url in urls}
    if not all(found.values()):
        alike = {address_key(url): key for url, key in exact.items()}
        found = {url: key or alike.get(address_key(url), 0) for url, key in found.items()}
    return {url: key for url, key in found.items() if key}


def outlines(connection: Connection, dataset: str) -> dict[int, OpmlFeed]:
    """Return, by key, the web feeds that are not gone and that a feed reader can read."""
    query = (
        sa.select(feeds.c.key, feeds.c.source, feeds.c.title)
        .where(feeds.c.dataset == dataset, feeds.c.platform == WEB, feeds.c.source.is_not(None))
        .where(feeds.c.state != FeedState.GONE.value, feeds.c.reading.is_(None))
        .order_by(feeds.c.key)
    )
    tags = tags_by_feed(connection, dataset)
    return {
        key: OpmlFeed(url, title, tuple(tags.get(key, ())))
        for key, url, title in connection.execute(query)
    }


def feed_count(connection: Connection, dataset: str) -> int:
    """Count the feeds of all platforms, without those that were only imported."""
    query = sa.select(sa.func.count()).where(
        feeds.c.dataset == dataset, feeds.c.source.is_not(None)
    )
    return connection.scalar(query) or 0
