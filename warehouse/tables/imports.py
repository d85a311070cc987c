"""The rows that the latest import of each file left out."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata
from warehouse.tables.posts import datasets

skipped_rows = sa.Table(
    "skipped_rows",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("dataset", sa.ForeignKey(datasets.c.name, ondelete="CASCADE"), nullable=False),
    sa.Column("file", sa.Text, nullable=False),
    sa.Column("row", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    # The time or id at fault, as the file has it.
    sa.Column("value", sa.Text),
    sa.Index(None, "dataset", "file"),
)
