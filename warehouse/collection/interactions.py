"""Stores the comments and reposts of posts."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from nextpoll.collection.accounts import Comment, Repost
from nextpoll.ids import bounded_id
from warehouse.database import Connection, insert, storable
from warehouse.tables.posts import comments, reposts


def store_comments(
    connection: Connection, post_key: int, found: Sequence[Comment], now: int
) -> None:
    _store(connection, comments, post_key, found, now)


def store_reposts(connection: Connection, post_key: int, found: Sequence[Repost], now: int) -> None:
    _store(connection, reposts, post_key, found, now)


def keep_two_levels(connection: Connection, post_key: int) -> None:
    """Delete deeper comments, once all are there: a reply can come pages before its parent."""
    parents = comments.alias()
    first_level = sa.select(parents.c.comment_id).where(
        parents.c.post_key == post_key, parents.c.parent_id.is_(None)
    )
    connection.execute(
        comments.delete().where(
            comments.c.post_key == post_key,
            comments.c.parent_id.is_not(None),
            comments.c.parent_id.not_in(first_level),
        )
    )


def _store(
    connection: Connection,
    table: sa.Table,
    post_key: int,
    found: Sequence[Comment | Repost],
    now: int,
) -> None:
    keys = [column.name for column in table.primary_key]
    rows = {}
    for item in found:
        row = {k: storable(v) if isinstance(v, str) else v for k, v in asdict(item).items()}
        row |= {name: bounded_id(v) for name, v in row.items() if name.endswith("_id") and v}
        rows[row[keys[-1]]] = {**row, "post_key": post_key, "first_seen_at": now}
    if rows:
        statement = insert(connection, table)
        latest: dict[str, sa.ColumnElement[Any]] = {
            name: statement.excluded[name] for name in asdict(found[0]) if name not in keys
        }
        if "text" in latest:  # Text that has expired stays away.
            latest["text"] = sa.case((table.c.text.is_not(None), latest["text"]))
        upsert = statement.on_conflict_do_update(index_elements=keys, set_=latest)
        connection.execute(upsert, list(rows.values()))
