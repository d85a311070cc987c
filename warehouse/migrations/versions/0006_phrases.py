"""Sites, glossaries and phrase indexes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "page_phrases",
        sa.Column("site_key", sa.BigInteger(), nullable=False),
        sa.Column("page_number", sa.Integer(), nullable=False),
        sa.Column("entry_number", sa.Integer(), nullable=False),
        sa.Column("inflections", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint(
            "site_key", "page_number", "entry_number", name=op.f("pk_page_phrases")
        ),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_page_phrases_site_key_entry_number"),
        "page_phrases",
        ["site_key", "entry_number"],
        unique=False,
    )
    op.create_table(
        "sites",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), server_default="{}", nullable=False),
        sa.Column("registered_origins", sa.Text(), server_default="[]", nullable=False),
        sa.Column("page_origins", sa.Text(), server_default="[]", nullable=False),
        sa.Column("found_by", sa.Text(), nullable=True),
        sa.Column("crawled_at", sa.BigInteger(), nullable=True),
        sa.Column("revision", sa.Integer(), server_default="0", nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("lemmas", sa.Text(), nullable=True),
        sa.Column("indexed_revision", sa.Integer(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_sites")),
        sa.UniqueConstraint("name", name=op.f("uq_sites_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "glossary_entries",
        sa.Column("site_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("phrase", sa.Text(), nullable=False),
        sa.Column("folded_phrase", sa.Text(), nullable=False),
        sa.Column("explanation", sa.Text(), nullable=False),
        sa.Column("case_rule", sa.Text(), nullable=False),
        sa.Column("forms", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_key"],
            ["sites.key"],
            name=op.f("fk_glossary_entries_site_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("site_key", "revision", "number", name=op.f("pk_glossary_entries")),
    )
    op.create_table(
        "indexed_pages",
        sa.Column("site_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("page_number", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("page_id", sa.Text(), nullable=False),
        sa.Column("content_hash", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_key"], ["sites.key"], name=op.f("fk_indexed_pages_site_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_key", "page_number", name=op.f("pk_indexed_pages")),
    )
    op.create_index(
        op.f("ix_indexed_pages_site_key_page_id"),
        "indexed_pages",
        ["site_key", "page_id"],
        unique=False,
    )
    op.create_table(
        "page_hints",
        sa.Column("site_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("url_hash", sa.BigInteger(), nullable=False),
        sa.Column("changefreq", sa.Text(), nullable=True),
        sa.Column("modified_at", sa.BigInteger(), nullable=True),
        sa.Column("fetched_modified_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_key"], ["sites.key"], name=op.f("fk_page_hints_site_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_key", "url_hash", name=op.f("pk_page_hints")),
        sqlite_with_rowid=False,
    )
