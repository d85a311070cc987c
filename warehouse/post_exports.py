"""The shape of the exported tables that have rows about posts."""

from collections.abc import Sequence

import sqlalchemy as sa

from warehouse.exports import DATASET, Export, dataset_export
from warehouse.tables.posts import feeds, posts


def per_post(
    description: str, table: sa.Table, columns: tuple[str, ...], personal: Sequence[str] = ()
) -> Export:
    """Export these columns of the table, after the ``feed_id`` and ``post_id`` they belong to."""
    query = (
        sa.select(feeds.c.feed_id, posts.c.post_id, *table.c[columns])
        .select_from(feeds.join(posts).join(table))
        .where(feeds.c.dataset == DATASET)
        .order_by(feeds.c.feed_id, posts.c.post_id, *table.primary_key)
    )
    return dataset_export(description, query, ("feed_id", "post_id", *personal))
