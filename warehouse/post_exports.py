"""The shape of the exported tables that have rows about posts."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.posts import feeds, posts


def per_post(
    description: str,
    table: sa.Table,
    columns: Mapping[str, PartitionKind],
    personal: Sequence[str] = (),
) -> Export:
    """These columns of the table, after the ``feed_id`` and ``post_id`` that they belong to."""

    def rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
        return (
            sa.select(feeds.c.feed_id, posts.c.post_id, *(table.c[name] for name in columns))
            .select_from(feeds.join(posts).join(table))
            .where(feeds.c.dataset == dataset)
            .order_by(feeds.c.feed_id, posts.c.post_id, *table.primary_key)
        )

    return Export(
        description=description,
        subject="dataset",
        columns={"feed_id": PartitionKind.TEXT, "post_id": PartitionKind.TEXT, **columns},
        names=dataset_names,
        rows=rows,
        personal=("feed_id", "post_id", *personal),
    )
