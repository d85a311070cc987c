"""The scheduler's HTTP route keeps its feeds, and a polled feed's window is measured."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def _dataset() -> sa.Column[str]:
    owner = sa.ForeignKey("datasets.name", ondelete="CASCADE")
    return sa.Column("dataset", sa.Text, owner, primary_key=True)


def upgrade() -> None:
    op.create_table(
        "schedulers",
        _dataset(),
        sa.Column("feed_count", sa.BigInteger, nullable=False),
        sa.Column("polls_per_feed_day", sa.Double, nullable=False),
        sa.Column("log_price", sa.Double, nullable=False),
        sa.Column("debt_days", sa.Double, nullable=False),
    )
    op.create_table(
        "scheduler_feeds",
        _dataset(),
        sa.Column("feed_id", sa.Text, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.add_column(
        "schedules", sa.Column("capacity", sa.Integer, nullable=False, server_default="0")
    )
