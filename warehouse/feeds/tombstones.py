"""Remembers the posts that the user deleted, by digests only, so that none comes back."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextpoll.ids import id_digest
from nextpoll.posts import Post
from warehouse.database import Connection, insert_rows, storable
from warehouse.tables.posts import tombstones

_MARKS = sa.select(tombstones.c.mark).where(tombstones.c.feed_key == sa.bindparam("feed_key"))


def leave_tombstones(connection: Connection, feed_key: int, deleted: Sequence[Post]) -> None:
    rows = [(feed_key, mark) for post in deleted for mark in _marks(post)]
    insert_rows(connection, tombstones, ("feed_key", "mark"), rows)


def deleted_ids(connection: Connection, feed_key: int, found: Sequence[Post]) -> set[str]:
    """Return the ids of those of the posts that the user has deleted."""
    marks = set(connection.scalars(_MARKS, {"feed_key": feed_key})) if found else None
    return {post.post_id for post in found if marks and not marks.isdisjoint(_marks(post))}


def _marks(post: Post) -> list[str]:
    """Mark a post by its id and, since some feeds keep changing their ids, by what it says."""
    said = (storable(post.url), storable(post.title), post.published_at)
    if post.url and (post.title or post.published_at is not None):
        return [id_digest(post.post_id), id_digest(*said)]
    return [
        id_digest(post.post_id),
        *([id_digest(*said, storable(post.text))] if all(said[1:]) else []),
    ]
