"""The monitor: daily totals, which start from the log of requests; errors; and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_TOTALS_SO_FAR = """
INSERT INTO poll_totals (dataset, platform, day_at, feeds, first_at, last_at, requests, failed,
    new_posts, timed_posts, delay_seconds)
SELECT dataset, platform, polled_at / 86400 * 86400, count(DISTINCT feed_key), min(polled_at),
    max(polled_at), count(*) FILTER (WHERE outcome IN ('polled', 'paged', 'failed')),
    count(*) FILTER (WHERE outcome = 'failed'), sum(new_posts), sum(timed_posts), sum(delay_seconds)
FROM poll_log GROUP BY 1, 2, 3
"""


def upgrade() -> None:
    op.create_table(
        "imported_spans",
        sa.Column("first_key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_key", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("first_key", name=op.f("pk_imported_spans")),
    )
    op.create_table(
        "alert_cursors",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("post_key", sa.BigInteger(), nullable=False),
        sa.Column("change_key", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_alert_cursors_dataset"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dataset", name=op.f("pk_alert_cursors")),
    )
    op.create_table(
        "alerts",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("is_paused", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("after_key", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_alerts_dataset"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_alerts")),
        sa.UniqueConstraint("dataset", "name", name=op.f("uq_alerts_dataset_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "poll_totals",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("day_at", sa.BigInteger(), nullable=False),
        sa.Column("feeds", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("new_posts", sa.BigInteger(), nullable=False),
        sa.Column("timed_posts", sa.BigInteger(), nullable=False),
        sa.Column("delay_seconds", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_poll_totals_dataset"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset", "platform", "day_at", name=op.f("pk_poll_totals")),
    )
    op.create_table(
        "alert_messages",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "alert_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("sent_at", sa.BigInteger(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["alert_key"],
            ["alerts.key"],
            name=op.f("fk_alert_messages_alert_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_alert_messages")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_alert_messages_alert_key_created_at"),
        "alert_messages",
        ["alert_key", "created_at"],
        unique=False,
    )
    op.create_index(op.f("ix_alert_messages_due_at"), "alert_messages", ["due_at"], unique=False)
    op.create_table(
        "poll_errors",
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("times", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_poll_errors_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", "error", name=op.f("pk_poll_errors")),
    )
    op.create_index(op.f("ix_poll_errors_last_at"), "poll_errors", ["last_at"], unique=False)
    op.create_table(
        "alert_events",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "alert_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("post_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("story", sa.BigInteger(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("message_key", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["alert_key"],
            ["alerts.key"],
            name=op.f("fk_alert_events_alert_key"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_alert_events_feed_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["post_key"], ["posts.key"], name=op.f("fk_alert_events_post_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_alert_events")),
        sa.UniqueConstraint("alert_key", "subject", name=op.f("uq_alert_events_alert_key_subject")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_alert_events_at"), "alert_events", ["at"], unique=False)
    op.create_index(op.f("ix_alert_events_feed_key"), "alert_events", ["feed_key"], unique=False)
    op.create_index(
        op.f("ix_alert_events_message_key_alert_key_at"),
        "alert_events",
        ["message_key", "alert_key", "at"],
        unique=False,
    )
    op.create_index(op.f("ix_alert_events_post_key"), "alert_events", ["post_key"], unique=False)
    op.add_column(
        "datasets", sa.Column("index_token", sa.Text(), server_default="", nullable=False)
    )
    op.execute(_TOTALS_SO_FAR)
