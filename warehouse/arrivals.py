"""Inserts fetched posts, also while an import is hiding posts of its own in the same table."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection, insert_rows, is_sqlite
from warehouse.tables.imports import unfinished_import
from warehouse.tables.posts import posts

_FIRST_HIDDEN_KEY = sa.select(unfinished_import.c.first_hidden_key)
_DELETE_HIDDEN_COPY = posts.delete().where(
    posts.c.feed_key == sa.bindparam("feed"),
    posts.c.post_id == sa.bindparam("post"),
    posts.c.key >= _FIRST_HIDDEN_KEY.scalar_subquery(),
)


def insert_posts(
    connection: Connection, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> int:
    """Insert the posts that are not stored yet, and count them. Lock their dataset first.

    A post that an unfinished import has too takes the place of the import's copy, so that it
    stays if the import is undone.
    """
    if rows and connection.scalar(_FIRST_HIDDEN_KEY) is not None:
        feed, post = columns.index("feed_key"), columns.index("post_id")
        copies = [{"feed": row[feed], "post": row[post]} for row in rows]
        connection.execute(_DELETE_HIDDEN_COPY, copies)
        if is_sqlite(connection):  # It would go on counting above the hidden keys.
            rows = [
                (key, *row) for key, row in zip(_keys(connection, len(rows)), rows, strict=True)
            ]
            columns = ("key", *columns)
    return insert_rows(connection, posts, columns, rows)


def _keys(connection: Connection, count: int) -> range:
    given = connection.execute(sa.select(unfinished_import.c.last_given_key)).scalar_one()
    connection.execute(unfinished_import.update().values(last_given_key=given + count))
    return range(given + 1, given + 1 + count)
