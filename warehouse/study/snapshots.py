"""A dataset's posts at one moment, as the one sorted frame that every study starts from."""

import polars as pl
import sqlalchemy as sa
from xxhash import xxh3_128

from warehouse.bulk import select_frame
from warehouse.database import Connection
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts

_COLUMNS = ("post_id", "published_at", "first_seen_at", "text")
_BATCH_ROWS = 50_000


def read_snapshot(connection: Connection, dataset: str) -> pl.DataFrame:
    """See ``snapshot_of``. Use a connection of ``Database.read``, which sees one state."""
    in_dataset = feeds.c.dataset == dataset
    names = sa.select(feeds.c.key.label("feed_key"), feeds.c.feed_id).where(in_dataset)
    keys = sa.select(feeds.c.key).where(in_dataset)
    span = sa.select(sa.func.min(posts.c.key), sa.func.max(posts.c.key))
    first, last = connection.execute(span.where(posts.c.feed_key.in_(keys), IS_STORED)).one()
    # "+ 0" keeps the planner on the primary key, which reads the table in the order it lies in.
    rows = sa.select(posts.c.feed_key, *(posts.c[name] for name in _COLUMNS)).where(
        (posts.c.feed_key + 0).in_(keys)
    )
    batches = [select_frame(connection, rows.limit(0))]
    while first is not None and first <= last:
        end = min(first + _BATCH_ROWS - 1, last)
        batches.append(select_frame(connection, rows.where(posts.c.key.between(first, end))))
        first = connection.scalar(sa.select(sa.func.min(posts.c.key)).where(posts.c.key > end))
    stored = pl.concat(batches)
    return _in_order(stored.join(select_frame(connection, names), "feed_key"))


def snapshot_of(read: pl.DataFrame, now: int) -> pl.DataFrame:
    """``feed_id, post_id, published_at, first_seen_at, text, time``, by feed, time and id.

    ``time`` is what polling goes by: when the post was published or, if that is unknown or
    cannot be true, when it was first seen.
    """
    return _in_order(read.with_columns(pl.col("first_seen_at").fill_null(now)))


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    published, seen = pl.col("published_at"), pl.col("first_seen_at")
    time = pl.when(published.is_between(0, seen)).then(published).otherwise(seen)
    return rows.select("feed_id", *_COLUMNS, time=time).sort("feed_id", "time", "post_id")


def content_hash(snapshot: pl.DataFrame) -> str:
    """The same for the same posts, in whatever order and whenever they were stored."""
    digest = xxh3_128()
    for rows in snapshot.drop("first_seen_at").iter_slices(_BATCH_ROWS):
        digest.update(rows.write_csv(include_header=False).encode())
    return digest.hexdigest()[:16]
