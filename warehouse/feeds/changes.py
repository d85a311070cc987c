"""The log of what has happened to stored posts, which other programs follow by a cursor."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from nextpoll.posts import Change
from warehouse.database import Connection, insert_rows
from warehouse.datasets import mark_changed
from warehouse.stories.edits import note_edits
from warehouse.tables.feeds import post_changes, post_versions
from warehouse.tables.posts import feeds, posts

_IS_EDIT = post_changes.c.version.is_not(None)
_CHANGES = (
    sa.select(
        post_changes.c.key,
        post_changes.c.kind.label("event"),
        feeds.c.feed_id,
        posts.c.post_id,
        *post_changes.c["seen_at", "version"],
        sa.case((_IS_EDIT, post_versions.c.title), else_=posts.c.title).label("title"),
        sa.case((_IS_EDIT, post_versions.c.text), else_=posts.c.text).label("text"),
        posts.c.url,
        sa.case((post_changes.c.kind == Change.COMPLETED.value, posts.c.full_text)).label(
            "full_text"
        ),
    )
    .select_from(post_changes.join(posts).join(feeds))
    .outerjoin(
        post_versions,
        (post_versions.c.post_key == posts.c.key)
        & (post_versions.c.number == post_changes.c.version),
    )
    .order_by(post_changes.c.key)
)


def log_changes(
    connection: Connection, dataset: str, kind: Change, versions: Mapping[int, int | None], now: int
) -> None:
    """Note a change to posts, by their keys, with the version that it made. Lock the dataset."""
    if versions:
        rows = [(dataset, key, kind.value, now, number) for key, number in versions.items()]
        columns = ("dataset", "post_key", "kind", "seen_at", "version")
        insert_rows(connection, post_changes, columns, rows)
        mark_changed(connection, dataset)
        note_edits(connection, dataset, list(versions))


def changes_after(connection: Connection, dataset: str, cursor: int, limit: int) -> pl.DataFrame:
    """Return the next changes. The last ``key`` is the next cursor; start at 0."""
    query = _CHANGES.where(post_changes.c.dataset == dataset, post_changes.c.key > cursor)
    result = connection.execute(query.limit(limit))
    numbers = ("key", "seen_at", "version")
    schema = {str(name): pl.Int64 if name in numbers else pl.String for name in result.keys()}  # noqa: SIM118
    return pl.DataFrame([tuple(row) for row in result], schema=schema, orient="row")


def change_keys_after(
    connection: Connection, dataset: str, cursor: int, limit: int
) -> Sequence[Any]:
    """Return the ``key``, ``post_key`` and ``kind`` of the next changes."""
    query = sa.select(*post_changes.c["key", "post_key", "kind"]).filter_by(dataset=dataset)
    later = query.where(post_changes.c.key > cursor).order_by(post_changes.c.key)
    return connection.execute(later.limit(limit)).all()


def newest_change(connection: Connection, dataset: str) -> int:
    query = sa.select(sa.func.max(post_changes.c.key)).where(post_changes.c.dataset == dataset)
    return connection.scalar(query) or 0
