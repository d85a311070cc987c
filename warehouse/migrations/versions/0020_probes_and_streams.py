"""Feeds can be watched by probes and streams, and the log says in which way."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _owner(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "probe_groups",
        sa.Column("key", _KEY, primary_key=True),
        sa.Column("dataset", sa.Text, _owner("datasets.name"), nullable=False),
        sa.Column("platform", sa.Text, nullable=False),
        sa.Column("base_url", sa.Text, nullable=False),
        sa.Column("server", sa.Text, nullable=False),
        sa.Column("members", sa.BigInteger, nullable=False),
        sa.Column("discount", sa.Double, nullable=False),
        sa.Column("judged", sa.Double, nullable=False),
        sa.Column("missed", sa.Double, nullable=False),
        sa.Column("judged_at", sa.Double, nullable=False),
        sa.Column("next_probe_at", sa.BigInteger),
        sa.Column("probed_at", sa.BigInteger),
        sa.Column("holder", sa.Text),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("given_up_until", sa.BigInteger, nullable=False),
        sa.UniqueConstraint(
            "dataset",
            "platform",
            "base_url",
            name=op.f("uq_probe_groups_dataset_platform_base_url"),
        ),
    )
    op.create_table(
        "watches",
        sa.Column("feed_key", _KEY, _owner("feeds.key"), primary_key=True),
        sa.Column("group_key", _KEY, _owner("probe_groups.key"), nullable=False, index=True),
        sa.Column("unlisted_until", sa.BigInteger, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.Column("looked_at", sa.Double, nullable=False),
        sa.Column("ripe_seconds", sa.Double, nullable=False),
        sa.Column("posts_per_day", sa.Double, nullable=False),
    )
    op.create_table(
        "streams",
        sa.Column("dataset", sa.Text, _owner("datasets.name"), primary_key=True),
        sa.Column("platform", sa.Text, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("cursor", sa.BigInteger),
        sa.Column("event_at", sa.BigInteger),
        sa.Column("live_at", sa.BigInteger),
        sa.Column("holder", sa.Text),
        sa.Column("error", sa.Text),
    )
    op.add_column("poll_log", sa.Column("way", sa.Text, nullable=False, server_default="polled"))
    op.execute("UPDATE poll_log SET way = 'pushed' WHERE outcome = 'pushed'")
