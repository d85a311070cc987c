"""The feeds whose histories are collected, and how far that has come."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import comments, feeds, posts, reposts


class HistorySource(NamedTuple):
    feed_key: int
    platform: str
    source: str
    base_url: str | None
    state: str


def feed_sources(
    connection: Connection, dataset: str, states: Collection[str]
) -> list[HistorySource]:
    query = (
        sa.select(
            feeds.c.key.label("feed_key"), *feeds.c["platform", "source", "base_url", "state"]
        )
        .where(feeds.c.dataset == dataset, feeds.c.state.in_(states), feeds.c.source.is_not(None))
        .where(feeds.c.reading.is_(None))  # A sitemap or a page has no history to collect.
        .order_by(feeds.c.key)
    )
    return [HistorySource(**row._mapping) for row in connection.execute(query)]


def feed_id_at(connection: Connection, feed_key: int) -> str:
    return str(connection.scalar(sa.select(feeds.c.feed_id).where(feeds.c.key == feed_key)))


def feeds_by_state(connection: Connection, dataset: str) -> dict[str, int]:
    query = sa.select(feeds.c.state, sa.func.count()).where(feeds.c.dataset == dataset)
    return dict(connection.execute(query.group_by(feeds.c.state).order_by(feeds.c.state)).all())


def stored_counts(connection: Connection, dataset: str) -> dict[str, int]:
    """Count the dataset's posts, comments and reposts."""
    owned = feeds.join(posts)
    joins = {"posts": owned, "comments": owned.join(comments), "reposts": owned.join(reposts)}
    count = sa.select(sa.func.count()).where(feeds.c.dataset == dataset, IS_STORED)
    return {name: connection.scalar(count.select_from(join)) or 0 for name, join in joins.items()}


def dataset_platforms(connection: Connection, dataset: str) -> set[str]:
    query = sa.select(feeds.c.platform).where(feeds.c.dataset == dataset)
    return set(connection.scalars(query.distinct()))
