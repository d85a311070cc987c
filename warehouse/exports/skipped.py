from typing import Any

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.datasets import dataset_names
from warehouse.exports import Export, PartitionKind
from warehouse.tables.imports import imported_files, skipped_rows

_COLUMNS = {
    "file": PartitionKind.TEXT,
    "row": PartitionKind.INTEGER,
    "reason": PartitionKind.TEXT,
    "value": PartitionKind.TEXT,
}


def _rows(_connection: Connection, dataset: str) -> sa.Select[Any]:
    return (
        sa.select(imported_files.c.file, *skipped_rows.c["row", "reason", "value"])
        .join_from(imported_files, skipped_rows)
        .where(imported_files.c.dataset == dataset)
        .order_by(imported_files.c.file, skipped_rows.c.key)
    )


EXPORT = Export(
    description="One row per row that an import left out, with the reason.",
    subject="dataset",
    columns=_COLUMNS,
    names=dataset_names,
    rows=_rows,
    personal=("value",),
)
