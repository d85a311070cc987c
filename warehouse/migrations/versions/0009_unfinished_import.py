"""The import that is being stored, and a row for each imported file."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "unfinished_import",
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("first_hidden_key", sa.BigInteger(), nullable=False),
        sa.Column("last_given_key", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("slot", name=op.f("pk_unfinished_import")),
    )
    op.create_table(
        "imported_files",
        sa.Column("key", _KEY, nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_imported_files_dataset"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_imported_files")),
    )
    op.execute(
        "INSERT INTO imported_files (dataset, file) SELECT DISTINCT dataset, file FROM skipped_rows"
    )
    op.add_column("skipped_rows", sa.Column("file_key", _KEY))
    op.execute(
        "UPDATE skipped_rows SET file_key = (SELECT key FROM imported_files AS files "
        "WHERE files.dataset = skipped_rows.dataset AND files.file = skipped_rows.file)"
    )
    op.drop_index(op.f("ix_skipped_rows_dataset_file"), "skipped_rows")
    with op.batch_alter_table("skipped_rows") as table:
        table.drop_column("dataset")
        table.drop_column("file")
        table.alter_column("file_key", nullable=False)
        table.create_foreign_key(
            op.f("fk_skipped_rows_file_key"),
            "imported_files",
            ["file_key"],
            ["key"],
            ondelete="CASCADE",
        )
    op.create_index(op.f("ix_skipped_rows_file_key"), "skipped_rows", ["file_key"])
