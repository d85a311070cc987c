from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.posts import TEXT_COLUMNS
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts

_POST_COLUMNS = {
    "post_id": PartitionKind.TEXT,
    "published_at": PartitionKind.TIME,
    "first_seen_at": PartitionKind.TIME,
    **dict.fromkeys(TEXT_COLUMNS, PartitionKind.TEXT),
}


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    return (
        sa.select(feeds.c.feed_id, *(posts.c[name] for name in _POST_COLUMNS))
        .join_from(feeds, posts)
        .where(feeds.c.dataset == dataset, IS_STORED)
        .order_by(feeds.c.feed_id, posts.c.published_at.nulls_last(), posts.c.post_id)
    )


EXPORT = Export(
    description="One row per post, imported, collected or polled.",
    subject="dataset",
    columns={"feed_id": PartitionKind.TEXT, **_POST_COLUMNS},
    names=dataset_names,
    rows=_rows,
    personal=("feed_id", "post_id", "url", "author", "reply_to", "repost_of"),
)
