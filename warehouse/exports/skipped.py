from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.imports import skipped_rows

_COLUMNS = {
    "file": PartitionKind.TEXT,
    "row": PartitionKind.INTEGER,
    "reason": PartitionKind.TEXT,
    "value": PartitionKind.TEXT,
}


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    return (
        sa.select(*(skipped_rows.c[name] for name in _COLUMNS))
        .where(skipped_rows.c.dataset == dataset)
        .order_by(skipped_rows.c.file, skipped_rows.c.key)
    )


EXPORT = Export(
    description="One row per row that an import left out, with the reason.",
    subject="dataset",
    columns=_COLUMNS,
    names=dataset_names,
    rows=_rows,
    personal=("value",),
)
