"""Search, the work queue, quotas and raw responses."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "quota_buckets",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Text(), nullable=False),
        sa.Column("allowed", sa.BigInteger(), nullable=False),
        sa.Column("sent", sa.BigInteger(), nullable=False),
        sa.Column("reported", sa.BigInteger(), nullable=False),
        sa.Column("unanswered", sa.BigInteger(), nullable=False),
        sa.Column("remaining", sa.BigInteger(), nullable=True),
        sa.Column("reset_at", sa.Double(), nullable=False),
        sa.Column("blocked_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "scope", "bucket", name=op.f("pk_quota_buckets")),
    )
    op.create_table(
        "quota_requests",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Text(), nullable=False),
        sa.Column("frees_at", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint(
            "platform", "scope", "bucket", "frees_at", name=op.f("pk_quota_requests")
        ),
    )
    op.create_table(
        "quota_spending",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("day_at", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("microdollars", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "day_at", name=op.f("pk_quota_spending")),
    )
    op.create_table(
        "categories",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_categories_dataset"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset", "path", name=op.f("pk_categories")),
    )
    op.create_index(
        op.f("ix_categories_dataset_state_depth_path"),
        "categories",
        ["dataset", "state", "depth", "path"],
        unique=False,
    )
    op.create_table(
        "search_hits",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("keyword", sa.Text(), nullable=False),
        sa.Column(
            "profile_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("found_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_search_hits_dataset"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["profile_key"],
            ["profiles.key"],
            name=op.f("fk_search_hits_profile_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "dataset", "platform", "base_url", "keyword", "profile_key", name=op.f("pk_search_hits")
        ),
    )
    op.create_index(
        op.f("ix_search_hits_profile_key"), "search_hits", ["profile_key"], unique=False
    )
    op.create_table(
        "raw_responses",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("call", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("headers", sa.Text(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_raw_responses_dataset"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_raw_responses_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_raw_responses")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_raw_responses_feed_key"), "raw_responses", ["feed_key"], unique=False)
    op.create_index(
        op.f("ix_raw_responses_received_at"), "raw_responses", ["received_at"], unique=False
    )
    op.create_table(
        "tasks",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("feed_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("walk", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.name"], name=op.f("fk_tasks_dataset"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_tasks_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_tasks")),
        sa.UniqueConstraint(
            "dataset",
            "job",
            "platform",
            "server",
            "name",
            name=op.f("uq_tasks_dataset_job_platform_server_name"),
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_tasks_feed_key"), "tasks", ["feed_key"], unique=False)
    op.create_index(
        "ix_tasks_queue",
        "tasks",
        ["dataset", "job", "state", "platform", "server", "priority", "key"],
        unique=False,
    )
