"""Stories."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "story_groupings",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("choices", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("last_turn", sa.BigInteger(), nullable=True),
        sa.Column("last_at", sa.BigInteger(), nullable=True),
        sa.Column("index_token", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_story_groupings_dataset"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_story_groupings")),
        sa.UniqueConstraint("dataset", name=op.f("uq_story_groupings_dataset")),
    )
    op.create_table(
        "stories",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("story_id", sa.BigInteger(), nullable=False),
        sa.Column("root", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.Column("live", sa.SmallInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_stories_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", "story_id", name=op.f("pk_stories")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "story_checkpoints",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("pool", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_checkpoints_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", name=op.f("pk_story_checkpoints")),
    )
    op.create_table(
        "story_posts",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("story_id", sa.BigInteger(), nullable=False),
        sa.Column("parent", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("post_key", sa.BigInteger(), nullable=False),
        sa.Column("feed_key", sa.BigInteger(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("awaits", sa.Text(), nullable=True),
        sa.Column("moved", sa.BigInteger(), nullable=True),
        sa.Column("sample_rank", sa.SmallInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_posts_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", "position", name=op.f("pk_story_posts")),
    )
    op.create_index(
        op.f("ix_story_posts_awaits_grouping_key"),
        "story_posts",
        ["awaits", "grouping_key"],
        unique=False,
        sqlite_where=sa.text("awaits IS NOT NULL"),
        postgresql_where=sa.text("awaits IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_story_posts_grouping_key_moved"),
        "story_posts",
        ["grouping_key", "moved"],
        unique=False,
        sqlite_where=sa.text("moved IS NOT NULL"),
        postgresql_where=sa.text("moved IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_story_posts_post_id_grouping_key"),
        "story_posts",
        ["post_id", "grouping_key"],
        unique=False,
    )
    op.create_index(
        op.f("ix_story_posts_grouping_key_story_id_sample_rank_position"),
        "story_posts",
        ["grouping_key", "story_id", "sample_rank", "position"],
        unique=False,
    )
    op.create_table(
        "story_queue",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("post_key", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_queue_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "grouping_key", "turn", "at", "post_key", name=op.f("pk_story_queue")
        ),
        sqlite_with_rowid=False,
    )
