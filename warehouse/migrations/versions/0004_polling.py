"""Web feeds, live polling and WebSub."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "host_turns",
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("turn_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("host", name=op.f("pk_host_turns")),
    )
    op.create_table(
        "pollers",
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("holder", "dataset", name=op.f("pk_pollers")),
    )
    op.create_table(
        "server_holds",
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("held_until", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("firm", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("server", name=op.f("pk_server_holds")),
    )
    op.create_table(
        "allowed_hosts",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_allowed_hosts_dataset"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dataset", "host", name=op.f("pk_allowed_hosts")),
    )
    op.create_table(
        "poll_budgets",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("polls_per_feed_day", sa.Double(), nullable=False),
        sa.Column("log_price", sa.Double(), nullable=False),
        sa.Column("debt_days", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_poll_budgets_dataset"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset", "platform", name=op.f("pk_poll_budgets")),
    )
    op.create_table(
        "gaps",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("start_at", sa.BigInteger(), nullable=False),
        sa.Column("end_at", sa.BigInteger(), nullable=False),
        sa.Column("recorded_at", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_gaps_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_gaps")),
    )
    op.create_index(op.f("ix_gaps_feed_key"), "gaps", ["feed_key"], unique=False)
    op.create_table(
        "policy_memories",
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("post_count", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("times", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"],
            ["feeds.key"],
            name=op.f("fk_policy_memories_feed_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("feed_key", name=op.f("pk_policy_memories")),
    )
    op.create_table(
        "poll_log",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("polled_at", sa.BigInteger(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("new_posts", sa.Integer(), nullable=False),
        sa.Column("timed_posts", sa.Integer(), nullable=False),
        sa.Column("delay_seconds", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_poll_log_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_poll_log")),
    )
    op.create_index(
        op.f("ix_poll_log_dataset_polled_at"), "poll_log", ["dataset", "polled_at"], unique=False
    )
    op.create_index(op.f("ix_poll_log_feed_key"), "poll_log", ["feed_key"], unique=False)
    op.create_table(
        "schedules",
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("next_poll_at", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("planned_at", sa.BigInteger(), nullable=True),
        sa.Column("polled_at", sa.BigInteger(), nullable=True),
        sa.Column("succeeded_at", sa.BigInteger(), nullable=True),
        sa.Column("held_until", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.Column("since_id", sa.Text(), nullable=True),
        sa.Column("validators_lie", sa.Boolean(), nullable=False),
        sa.Column("reread_at", sa.BigInteger(), nullable=False),
        sa.Column("polls_since_reread", sa.Integer(), nullable=False),
        sa.Column("known_key", sa.BigInteger(), nullable=True),
        sa.Column("walk", sa.Text(), nullable=True),
        sa.Column("ttl_seconds", sa.BigInteger(), nullable=False),
        sa.Column("skipped_hours", sa.Text(), nullable=False),
        sa.Column("longest_seconds", sa.Integer(), nullable=False),
        sa.Column("pushed_until", sa.BigInteger(), nullable=False),
        sa.Column("posts_per_day", sa.Double(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=True),
        sa.Column("fixed_policy", sa.Text(), nullable=True),
        sa.Column("fixed_seconds", sa.BigInteger(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_schedules_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", name=op.f("pk_schedules")),
    )
    op.create_index(
        op.f("ix_schedules_dataset_platform_next_poll_at_server"),
        "schedules",
        ["dataset", "platform", "next_poll_at", "server"],
        unique=False,
    )
    op.create_table(
        "subscriptions",
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("hub_url", sa.Text(), nullable=False),
        sa.Column("topic_url", sa.Text(), nullable=False),
        sa.Column("request_at", sa.BigInteger(), nullable=False),
        sa.Column("unanswered", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_subscriptions_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", name=op.f("pk_subscriptions")),
        sa.UniqueConstraint("token", name=op.f("uq_subscriptions_token")),
    )
    op.create_index(
        op.f("ix_subscriptions_request_at"), "subscriptions", ["request_at"], unique=False
    )
