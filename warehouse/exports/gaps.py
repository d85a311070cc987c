from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.polling import gaps
from warehouse.tables.posts import feeds

_COLUMNS = {
    **dict.fromkeys(("start_at", "end_at", "recorded_at"), PartitionKind.TIME),
    "reason": PartitionKind.TEXT,
}


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    query = sa.select(feeds.c.feed_id, *(gaps.c[name] for name in _COLUMNS)).join_from(gaps, feeds)
    return query.where(feeds.c.dataset == dataset).order_by(gaps.c.key)


EXPORT = Export(
    description="One row per span of time in which polling may have missed a feed's posts.",
    subject="dataset",
    columns={"feed_id": PartitionKind.TEXT, **_COLUMNS},
    names=dataset_names,
    rows=_rows,
    personal=("feed_id",),
)
