import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.posts import CARRIED_COLUMNS, LIST_TYPES, TEXT_COLUMNS
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import feeds, posts

EXPORT = dataset_export(
    "One row per post, imported, collected or polled.",
    sa.select(
        feeds.c.feed_id,
        *posts.c["post_id", "published_at", "first_seen_at", *TEXT_COLUMNS, "visible_at"],
    )
    .add_columns(*posts.c[(*CARRIED_COLUMNS, "full_text", "withdrawn_at")])
    .join_from(feeds, posts)
    .where(feeds.c.dataset == DATASET, IS_STORED)
    .order_by(feeds.c.feed_id, posts.c.published_at.nulls_last(), posts.c.post_id),
    personal=(
        "feed_id",
        "post_id",
        "url",
        "author",
        "reply_to",
        "repost_of",
        "enclosures",
        "links",
    ),
    lists=LIST_TYPES,
)
