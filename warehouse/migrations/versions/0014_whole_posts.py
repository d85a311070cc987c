"""Tags, versions, articles, what entries carry, and sources without a feed."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "full_text_tags",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"],
            ["datasets.name"],
            name=op.f("fk_full_text_tags_dataset"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dataset", "tag", name=op.f("pk_full_text_tags")),
    )
    op.create_table(
        "feed_tags",
        sa.Column("feed_key", _KEY, nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_feed_tags_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", "tag", name=op.f("pk_feed_tags")),
    )
    op.create_index(op.f("ix_feed_tags_tag"), "feed_tags", ["tag"])
    op.create_table(
        "newest_pages",
        sa.Column("feed_key", _KEY, nullable=False),
        sa.Column("post_ids", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_newest_pages_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", name=op.f("pk_newest_pages")),
    )
    op.create_table(
        "sightings",
        sa.Column("feed_key", _KEY, nullable=False),
        sa.Column("first_look_at", sa.BigInteger(), nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["feed_key"], ["feeds.key"], name=op.f("fk_sightings_feed_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("feed_key", name=op.f("pk_sightings")),
    )
    op.create_table(
        "articles",
        sa.Column("post_key", _KEY, nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("tried_at", sa.BigInteger(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["post_key"], ["posts.key"], name=op.f("fk_articles_post_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("post_key", name=op.f("pk_articles")),
    )
    op.create_index(
        op.f("ix_articles_dataset_state_server_post_key"),
        "articles",
        ["dataset", "state", "server", "post_key"],
    )
    op.create_table(
        "post_changes",
        sa.Column("key", _KEY, nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("post_key", _KEY, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["post_key"], ["posts.key"], name=op.f("fk_post_changes_post_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_post_changes")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_post_changes_dataset_key"), "post_changes", ["dataset", "key"])
    op.create_index(op.f("ix_post_changes_post_key"), "post_changes", ["post_key"])
    op.create_table(
        "post_versions",
        sa.Column("post_key", _KEY, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["post_key"], ["posts.key"], name=op.f("fk_post_versions_post_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("post_key", "number", name=op.f("pk_post_versions")),
    )
    op.add_column(
        "datasets",
        sa.Column("has_stale_copies", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "feeds", sa.Column("has_own_title", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column(
        "feeds", sa.Column("full_text", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column("feeds", sa.Column("reading", sa.Text(), nullable=True))
    op.add_column("feeds", sa.Column("selector", sa.Text(), nullable=True))
    op.add_column("feeds", sa.Column("secrets", sa.Text(), nullable=True))
    op.add_column("posts", sa.Column("language", sa.Text(), nullable=True))
    op.add_column("posts", sa.Column("categories", sa.Text(), nullable=True))
    op.add_column("posts", sa.Column("enclosures", sa.Text(), nullable=True))
    op.add_column("posts", sa.Column("links", sa.Text(), nullable=True))
    op.add_column("posts", sa.Column("withdrawn_at", sa.BigInteger(), nullable=True))
    op.add_column("posts", sa.Column("full_text", sa.Text(), nullable=True))
