from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.polling import poll_log
from warehouse.tables.posts import feeds


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    return (
        sa.select(feeds.c.feed_id, poll_log.c.polled_at, poll_log.c.outcome, poll_log.c.new_posts)
        .join_from(poll_log, feeds)
        .where(poll_log.c.dataset == dataset)
        .order_by(poll_log.c.polled_at, poll_log.c.key)
    )


EXPORT = Export(
    description="One row per recent request of the poller, or push from a hub.",
    subject="dataset",
    columns={
        "feed_id": PartitionKind.TEXT,
        "polled_at": PartitionKind.TIME,
        "outcome": PartitionKind.TEXT,
        "new_posts": PartitionKind.INTEGER,
    },
    names=dataset_names,
    rows=_rows,
    personal=("feed_id",),
)
