"""The import that is being stored, and the rows that the latest import of each file left out."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata
from warehouse.tables.posts import datasets, posts

# It has one row at most. warehouse/imports/hidden.py explains it.
unfinished_import = sa.Table(
    "unfinished_import",
    metadata,
    sa.Column("slot", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("dataset", sa.Text, nullable=False),
    # Posts from this key on are the import's, and are hidden.
    sa.Column("first_hidden_key", sa.BigInteger, nullable=False),
    # The highest key that any other post was given. PostgreSQL's sequence counts on by itself.
    sa.Column("last_given_key", sa.BigInteger, nullable=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("leased_until", sa.BigInteger, nullable=False),
)

# The condition of every query that finds posts by anything but a key that it already has.
IS_STORED = posts.c.key < sa.func.coalesce(
    sa.select(unfinished_import.c.first_hidden_key).correlate(None).scalar_subquery(),
    sa.literal_column(str(2**63 - 1)),
)

imported_files = sa.Table(
    "imported_files",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("dataset", sa.ForeignKey(datasets.c.name, ondelete="CASCADE"), nullable=False),
    sa.Column("file", sa.Text, nullable=False),
    # How many rows it has, the skipped ones included. Early versions did not record it.
    sa.Column("row_count", sa.BigInteger),
)

skipped_rows = sa.Table(
    "skipped_rows",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("row", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    # The time or id at fault, as the file has it.
    sa.Column("value", sa.Text),
    sa.Column("file_key", sa.ForeignKey(imported_files.c.key, ondelete="CASCADE"), nullable=False),
    sa.Index(None, "file_key"),
)
