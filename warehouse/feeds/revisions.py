"""Compares fetched posts with those that are stored already."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextpoll.posts import Post
from warehouse.database import Connection, chunks, storable
from warehouse.datasets import mark_changed, outdate_index
from warehouse.feeds.versions import edited_posts
from warehouse.posts import TEXT_COLUMNS, post_keys
from warehouse.stories.edits import note_edits
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import posts

_POST_COLUMNS = ("post_id", "published_at", *TEXT_COLUMNS)


def posts_alike(
    connection: Connection,
    feed_key: int,
    found: Sequence[Post],
    by: Sequence[str] = ("post_id", "url", "title", "published_at"),
) -> list[Post]:
    """Return the feed's posts that share a value of ``by`` with one of these, oldest first."""
    alike: dict[int, Post] = {}
    for chunk in chunks(found):
        shared: list[sa.ColumnElement[bool]] = [
            posts.c[name].in_({_value(p, name) for p in chunk} - {None}) for name in by
        ]
        if "title" in by and (untitled := {_value(p, "text") for p in chunk if not p.title}):
            shared.append(posts.c.title.is_(None) & posts.c.text.in_(untitled - {None}))
        query = sa.select(posts.c.key, *(posts.c[name] for name in _POST_COLUMNS)).where(
            posts.c.feed_key == feed_key, sa.or_(*shared), IS_STORED
        )
        for row in connection.execute(query):
            values = row._asdict()
            alike[row.key] = Post(**{name: values[name] for name in _POST_COLUMNS})
    return [alike[key] for key in sorted(alike)]


def revise_posts(
    connection: Connection, dataset: str, feed_key: int, found: Sequence[Post], reread: bool
) -> None:
    """Bring up to date what stored posts say besides their wording. A missing time is filled in.

    With ``reread``, the posts are a new reading of an old response. Their times and their wording
    then change too, except for a wording that has expired, or that has versions.
    """
    latest = {storable(post.post_id): post for post in found}
    keys = post_keys(connection, feed_key, filter(None, latest)) if reread else {}
    edited = edited_posts(connection, keys.values())
    revised, reworded = False, []
    for stored in posts_alike(connection, feed_key, found, by=["post_id"]):
        names = [*TEXT_COLUMNS, *["published_at"] * (reread or stored.published_at is None)]
        if not (reread and (stored.title or stored.text)) or keys[stored.post_id] in edited:
            names = [name for name in names if name not in ("title", "text")]
        changes = {
            name: value
            for name in names
            if (value := _value(latest[stored.post_id], name)) not in (None, getattr(stored, name))
        }
        if changes:
            row = (posts.c.feed_key == feed_key) & (posts.c.post_id == stored.post_id)
            connection.execute(posts.update().where(row).values(changes))
            revised = True
            if "title" in changes or "text" in changes:
                reworded.append(keys[stored.post_id])
    if revised:
        mark_changed(connection, dataset)
        note_edits(connection, dataset, reworded)
        if reread:
            outdate_index(connection, dataset)


def _value(post: Post, name: str) -> str | int | None:
    value: str | int | None = getattr(post, name)
    return storable(value) if isinstance(value, str) else value
