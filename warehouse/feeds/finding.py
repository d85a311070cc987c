"""Finds the feeds that a user names."""

from collections.abc import Iterable

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.feeds.tags import tag_named
from warehouse.database import Connection, storable
from warehouse.feeds.tags import tagged_feeds
from warehouse.tables.posts import feeds, profiles


def find_feeds(connection: Connection, dataset: str, names: Iterable[str]) -> dict[int, str]:
    """Return, by key, the ids of the feeds that are named as for ``find_feed``, or as ``tag:T``."""
    found: dict[int, str] = {}
    for name in names:
        if (tag := tag_in(connection, dataset, name)) is not None:
            found |= tagged_feeds(connection, dataset, [tag])
        else:
            key = find_feed(connection, dataset, name)
            found[key] = connection.scalars(sa.select(feeds.c.feed_id).filter_by(key=key)).one()
    return found


def feeds_as_named(connection: Connection, dataset: str, names: Iterable[str]) -> dict[int, str]:
    """Work like ``find_feeds``, but give a feed that was named by itself under that name."""
    return {
        key: feed_id if tag_named(name) else name
        for name in names
        for key, feed_id in find_feeds(connection, dataset, [name]).items()
    }


def tag_in(connection: Connection, dataset: str, name: str) -> str | None:
    """Return the tag that a name stands for. An imported feed's id may be a ``tag:`` URI."""
    query = sa.select(feeds.c.key).filter_by(dataset=dataset, feed_id=storable(name.strip()))
    tag = tag_named(name)
    return None if tag is None or connection.scalar(query) else tag


def find_feed(connection: Connection, dataset: str, name: str) -> int:
    """Return the key of the feed with this id or, failing that, address, handle or title."""
    name = storable(name.strip()) or ""
    query = sa.select(feeds.c.key).outerjoin(profiles).where(feeds.c.dataset == dataset).limit(2)
    for matches in (
        feeds.c.feed_id == name,
        feeds.c.source == name,
        profiles.c.handle.in_([name, name.removeprefix("@")]),
        profiles.c.url == name.rstrip("/"),
        feeds.c.title == name,
    ):
        if len(keys := connection.scalars(query.where(matches)).all()) == 1:
            return int(keys[0])
    raise NextpollError(
        f"{name!r} is not one feed of the dataset {dataset}. "
        f"Use a feed_id from 'nextpoll export feeds --name {dataset}'."
    )
