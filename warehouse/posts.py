"""Stores fetched posts, each once, and reads them back in the order of arrival."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import orjson
import polars as pl
import sqlalchemy as sa

from nextpoll.posts import Carried, Post
from warehouse.arrivals import insert_posts
from warehouse.database import Connection, chunks, storable, upsert
from warehouse.datasets import lock_dataset, mark_changed
from warehouse.post_queries import select_posts
from warehouse.tables.imports import IS_STORED
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds, posts, reaction_counts

TEXT_COLUMNS = ("title", "text", "url", "author", "reply_to", "repost_of")
CARRIED_COLUMNS = Carried._fields
# The types of the columns that are stored as JSON.
LIST_TYPES: dict[str, pl.DataType] = {
    "categories": pl.List(pl.String),
    "enclosures": pl.List(pl.Struct({"url": pl.String, "type": pl.String, "length": pl.Int64})),
    "links": pl.List(pl.String),
}

_texts = attrgetter(*TEXT_COLUMNS)
_INSERTED = (
    "feed_key",
    "post_id",
    "published_at",
    "first_seen_at",
    *TEXT_COLUMNS,
    *CARRIED_COLUMNS,
)
_LARGEST_COUNT = 2**63 - 1
_STREAM_SCHEMA = {
    "key": pl.Int64,
    "feed_id": pl.String,
    "post_id": pl.String,
    "published_at": pl.Int64,
    "first_seen_at": pl.Int64,
    **dict.fromkeys((*TEXT_COLUMNS, *CARRIED_COLUMNS, "full_text"), pl.String),
    "withdrawn_at": pl.Int64,
}
_NEWEST_KEY = sa.select(posts.c.key).where(IS_STORED).order_by(posts.c.key.desc()).limit(1)


class Head(NamedTuple):
    """The parts of a stored post that it takes to recognise it, and to see an edit."""

    post_id: str
    key: int
    url: str | None
    title: str | None
    published_at: int | None
    text: str | None
    withdrawn_at: int | None


_HEADS = sa.select(*posts.c[Head._fields]).where(
    posts.c.feed_key == sa.bindparam("feed_key"),
    posts.c.post_id.in_(sa.bindparam("post_ids", expanding=True)),
    IS_STORED,
)


def post_heads(connection: Connection, feed_key: int, post_ids: Iterable[str]) -> dict[str, Head]:
    """Return the heads of those of a feed's posts that are stored."""
    return {
        row[0]: Head._make(row)
        for chunk in chunks(post_ids)
        for row in connection.execute(_HEADS, {"feed_key": feed_key, "post_ids": chunk}).all()
    }


def post_keys(connection: Connection, feed_key: int, post_ids: Iterable[str]) -> dict[str, int]:
    return {name: head.key for name, head in post_heads(connection, feed_key, post_ids).items()}


def newest_post_key(connection: Connection) -> int:
    return connection.scalar(_NEWEST_KEY) or 0


def store_posts(
    connection: Connection, dataset: str, by_feed: Mapping[int, Sequence[Post]], now: int
) -> int:
    """Store the posts that are new to each feed, count them, and refresh the reactions of all.

    What was fetched goes through ``scrapers.platforms.ingest``, which gives it its ids.
    """
    lock_dataset(connection, dataset)
    rows = [_row(feed_key, post, now) for feed_key, found in by_feed.items() for post in found]
    if count := insert_posts(connection, _INSERTED, rows):
        mark_changed(connection, dataset)
        forget_post_counts(connection, dataset, by_feed)
    for feed_key, found in by_feed.items():
        if counted := [post for post in found if post.reactions]:
            _store_reactions(connection, feed_key, counted, now)
    return count


def forget_post_counts(
    connection: Connection, dataset: str, feed_keys: Collection[int] | None = None
) -> None:
    """Make the poller count the posts of these feeds anew, or those of the whole dataset."""
    counted = schedules.update().where(schedules.c.post_count.is_not(None)).values(post_count=None)
    if feed_keys is None:
        connection.execute(counted.where(schedules.c.dataset == dataset))
    for chunk in chunks(feed_keys or ()):
        connection.execute(counted.where(schedules.c.feed_key.in_(chunk)))


def posts_after(connection: Connection, dataset: str, cursor: int, limit: int) -> pl.DataFrame:
    """Return the next posts to have arrived. The last ``key`` is the next cursor; start at 0."""
    columns = [feeds.c.feed_id if name == "feed_id" else posts.c[name] for name in _STREAM_SCHEMA]
    later = select_posts(dataset, *columns).where(posts.c.key > cursor)
    query = later.order_by(posts.c.key).limit(limit)
    rows = [tuple(row) for row in connection.execute(query)]
    return with_lists(pl.DataFrame(rows, schema=_STREAM_SCHEMA, orient="row"), LIST_TYPES)


def with_lists(frame: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Turn columns that are stored as JSON into lists."""
    return frame.with_columns(
        pl.col(name).fill_null("[]").str.json_decode(kind) for name, kind in types.items()
    )


def carried_values(carried: Carried) -> tuple[str | None, ...]:
    """Return the values of ``CARRIED_COLUMNS``."""
    language, categories, enclosures, links = carried
    return (
        language,
        orjson.dumps(categories).decode() if categories else None,
        orjson.dumps(enclosures).decode() if enclosures else None,
        orjson.dumps(links).decode() if links else None,
    )


def _row(feed_key: int, post: Post, now: int) -> tuple[int | str | None, ...]:
    texts = [text and storable(text) for text in _texts(post)]
    carried = carried_values(post.carried)
    return (feed_key, storable(post.post_id), post.published_at, now, *texts, *carried)


def _store_reactions(connection: Connection, feed_key: int, found: list[Post], now: int) -> None:
    by_id = {storable(post.post_id) or "": post for post in found}
    rows = [
        {"post_key": key, "kind": kind, "count": min(count, _LARGEST_COUNT), "observed_at": now}
        for post_id, key in post_keys(connection, feed_key, by_id).items()
        for kind, count in by_id[post_id].reactions.items()
    ]
    upsert(connection, reaction_counts, rows)
