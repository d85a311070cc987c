"""Keeps what each sitemap or page has listed so far."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextpoll.feeds.listings import Listed
from nextpoll.feeds.sightings import Sightings
from nextpoll.posts import Post
from warehouse.database import Connection, upsert
from warehouse.tables.feeds import sightings


def posts_in(connection: Connection, feed_key: int, listed: Listed, now: int) -> list[Post]:
    """Note a document of the source, and return those of its entries that are posts."""
    seen = _load(connection, feed_key, now)
    before, posts = len(seen.marks), seen.take_in(listed)
    if len(seen.marks) > before:
        _save(connection, feed_key, seen)
    return posts


def take_first_look(
    connection: Connection, feed_key: int, documents: Sequence[Listed], now: int
) -> None:
    """Note what a source lists as it is added. For one that was added before, nothing changes."""
    seen = _load(connection, feed_key, now)
    if documents and not seen.has_read(documents[0]):
        for listed in documents:
            seen.take_in(listed)
        _save(connection, feed_key, seen)


def _load(connection: Connection, feed_key: int, now: int) -> Sightings:
    query = sa.select(*sightings.c["first_look_at", "marks"]).filter_by(feed_key=feed_key)
    return Sightings.from_bytes(*(connection.execute(query).first() or (now, b"")))


def _save(connection: Connection, feed_key: int, seen: Sightings) -> None:
    row = {"feed_key": feed_key, "first_look_at": seen.first_look_at, "marks": seen.to_bytes()}
    upsert(connection, sightings, [row])
