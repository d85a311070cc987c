import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.imports import imported_files, skipped_rows


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    return (
        sa.select(imported_files.c.file, *skipped_rows.c["row", "reason", "value"])
        .join_from(imported_files, skipped_rows)
        .where(imported_files.c.dataset == dataset)
        .order_by(imported_files.c.file, skipped_rows.c.key)
    )


EXPORT = Export(
    description="One row per row that an import left out, with the reason.",
    columns=("file", "row", "reason", "value"),
    types={"row": int},
    rows=_rows,
    personal=("value",),
)
