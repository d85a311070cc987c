"""Crawls, their frontiers, pages and links."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "crawl_urls",
        sa.Column("crawl_key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("url_hash", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("priority", sa.Double(), nullable=False),
        sa.Column("parent_number", sa.Integer(), nullable=True),
        sa.Column("redirects", sa.Integer(), nullable=False),
        sa.Column("visits", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_key", "number", name=op.f("pk_crawl_urls")),
        sa.UniqueConstraint("url_hash", "crawl_key", name=op.f("uq_crawl_urls_url_hash_crawl_key")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_crawl_urls_frontier",
        "crawl_urls",
        ["crawl_key", sa.literal_column("priority DESC"), "number"],
        unique=False,
        sqlite_where=sa.text("state = 'queued'"),
        postgresql_where=sa.text("state = 'queued'"),
    )
    op.create_table(
        "crawls",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("held_until", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_crawls")),
        sa.UniqueConstraint("kind", "name", name=op.f("uq_crawls_kind_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "links",
        sa.Column("crawl_key", sa.BigInteger(), nullable=False),
        sa.Column("source_number", sa.Integer(), nullable=False),
        sa.Column("target_number", sa.Integer(), nullable=False),
        sa.Column("anchor", sa.Text(), nullable=False),
        sa.Column("nofollow", sa.SmallInteger(), nullable=False),
        sa.PrimaryKeyConstraint(
            "crawl_key", "source_number", "target_number", name=op.f("pk_links")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "page_feeds",
        sa.Column("crawl_key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("crawl_key", "number", "position", name=op.f("pk_page_feeds")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "page_observations",
        sa.Column("crawl_key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("pass_number", sa.Integer(), nullable=False),
        sa.Column("observed_at", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("change", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint(
            "crawl_key", "number", "pass_number", name=op.f("pk_page_observations")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pages",
        sa.Column("crawl_key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("same_as_number", sa.Integer(), nullable=True),
        sa.Column("content_hash", sa.BigInteger(), nullable=True),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.Column("fetched_at", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("features", sa.Text(), nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("crawl_key", "number", name=op.f("pk_pages")),
    )
    op.create_index(op.f("ix_pages_content_hash"), "pages", ["content_hash"], unique=False)
    op.create_table(
        "crawl_passes",
        sa.Column(
            "crawl_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("pass_number", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("ending", sa.Text(), nullable=True),
        sa.Column("checkpoint", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["crawl_key"],
            ["crawls.key"],
            name=op.f("fk_crawl_passes_crawl_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("crawl_key", "pass_number", name=op.f("pk_crawl_passes")),
    )
