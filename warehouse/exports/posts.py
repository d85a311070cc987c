import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.posts import TEXT_COLUMNS
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts

_COLUMNS = ("post_id", "published_at", "first_seen_at", *TEXT_COLUMNS)


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    return (
        sa.select(feeds.c.feed_id, *posts.c[_COLUMNS])
        .join_from(feeds, posts)
        .where(feeds.c.dataset == dataset, IS_STORED)
        .order_by(feeds.c.feed_id, posts.c.published_at.nulls_last(), posts.c.post_id)
    )


EXPORT = Export(
    description="One row per post, imported, collected or polled.",
    columns=("feed_id", *_COLUMNS),
    rows=_rows,
    personal=("feed_id", "post_id", "url", "author", "reply_to", "repost_of"),
)
