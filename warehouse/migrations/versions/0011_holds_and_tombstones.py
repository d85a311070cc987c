"""Holds gain a scope and their time, deleted posts stay deleted, and schedules note news."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    holds = op.get_bind().execute(sa.text("SELECT * FROM server_holds")).all()
    op.drop_table("server_holds")
    server_holds = op.create_table(
        "server_holds",
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("firm", sa.Boolean(), nullable=False),
        sa.Column("held_until", sa.BigInteger(), nullable=False),
        sa.Column("set_at", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("server", "scope", "firm", name=op.f("pk_server_holds")),
    )
    # No hold was longer than a week, so that is the earliest it can have been set.
    rows = [{**row._mapping, "scope": "", "set_at": row.held_until - 604_800} for row in holds]
    op.bulk_insert(server_holds, rows)
    op.create_table(
        "tombstones",
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("mark", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_tombstones_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", "mark", name=op.f("pk_tombstones")),
    )
    op.add_column("schedules", sa.Column("poll_again", sa.Text()))
    op.add_column("schedules", sa.Column("post_count", sa.BigInteger()))
