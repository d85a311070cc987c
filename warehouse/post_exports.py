"""The shape of the exported tables that have rows about posts."""

from collections.abc import Sequence

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.posts import feeds, posts


def per_post(
    description: str, table: sa.Table, columns: tuple[str, ...], personal: Sequence[str] = ()
) -> Export:
    """Export these columns of the table, after the ``feed_id`` and ``post_id`` they belong to."""

    def rows(_connection: Connection, dataset: str) -> sa.Executable:
        return (
            sa.select(feeds.c.feed_id, posts.c.post_id, *table.c[columns])
            .select_from(feeds.join(posts).join(table))
            .where(feeds.c.dataset == dataset)
            .order_by(feeds.c.feed_id, posts.c.post_id, *table.primary_key)
        )

    return Export(
        description=description,
        columns=("feed_id", "post_id", *columns),
        types={column.name: column.type.python_type for column in table.c[columns]},
        rows=rows,
        personal=("feed_id", "post_id", *personal),
    )
