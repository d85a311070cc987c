import sqlalchemy as sa

from warehouse.exports import DATASET, dataset_export
from warehouse.tables.imports import imported_files, skipped_rows

EXPORT = dataset_export(
    "One row per row that an import left out, with the reason.",
    sa.select(imported_files.c.file, *skipped_rows.c["row", "reason", "value"])
    .join_from(imported_files, skipped_rows)
    .where(imported_files.c.dataset == DATASET)
    .order_by(imported_files.c.file, skipped_rows.c.key),
    personal=("value",),
)
