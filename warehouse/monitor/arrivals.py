"""Lists a dataset's posts and their changes by key, for the index and the alerts that follow."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.tables.feeds import post_changes
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts


def keys_of(dataset: str, newest_first: bool = False) -> sa.Select[int]:
    return (
        sa.select(posts.c.key)
        # "+ 0" keeps the planner on the primary key, instead of sorting the whole dataset.
        .join_from(posts, feeds, posts.c.feed_key + 0 == feeds.c.key)
        .where(feeds.c.dataset == dataset, IS_STORED)
        .order_by(posts.c.key.desc() if newest_first else posts.c.key)
    )


def changed_after(connection: Connection, dataset: str, cursor: int, limit: int) -> Sequence[Any]:
    """Return the ``key``, ``post_key`` and ``kind`` of the next changes."""
    query = sa.select(*post_changes.c["key", "post_key", "kind"]).filter_by(dataset=dataset)
    later = query.where(post_changes.c.key > cursor).order_by(post_changes.c.key)
    return connection.execute(later.limit(limit)).all()


def newest_change(connection: Connection, dataset: str) -> int:
    query = sa.select(sa.func.max(post_changes.c.key)).where(post_changes.c.dataset == dataset)
    return connection.scalar(query) or 0
