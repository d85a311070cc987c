"""Phrase indexes: an owner has sites, a site has pages, and a page has phrases.

A site's pages and their text are those of the crawl of kind ``site`` with the same name.
"""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by

sites = sa.Table(
    "sites",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    # How to crawl it, as JSON.
    sa.Column("arguments", sa.Text, nullable=False, server_default="{}"),
    # As JSON lists: the origins that the owner registered, and those of the indexed pages.
    sa.Column("registered_origins", sa.Text, nullable=False, server_default="[]"),
    sa.Column("page_origins", sa.Text, nullable=False, server_default="[]"),
    sa.Column("found_by", sa.Text),
    sa.Column("crawled_at", sa.BigInteger),
    # Rises whenever the entries or the way to match them change, as told by the digest.
    sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
    sa.Column("digest", sa.Text),
    sa.Column("lemmas", sa.Text),
    # The last revision with which every page was indexed.
    sa.Column("indexed_revision", sa.Integer, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)


# An earlier revision stays until no page refers to it, so visitors never see half an index.
glossary_entries = sa.Table(
    "glossary_entries",
    metadata,
    owned_by("site_key", sites.c.key, primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("phrase", sa.Text, nullable=False),
    sa.Column("folded_phrase", sa.Text, nullable=False),
    sa.Column("explanation", sa.Text, nullable=False),
    sa.Column("case_rule", sa.Text, nullable=False),
    # One a line.
    sa.Column("forms", sa.Text, nullable=False),
)

# What the sitemaps say of a URL.
page_hints = sa.Table(
    "page_hints",
    metadata,
    owned_by("site_key", sites.c.key, primary_key=True),
    sa.Column("url_hash", sa.BigInteger, primary_key=True),
    sa.Column("changefreq", sa.Text),
    sa.Column("modified_at", sa.BigInteger),
    # What modified_at was when the page was last fetched.
    sa.Column("fetched_modified_at", sa.BigInteger),
    sqlite_with_rowid=False,
)

indexed_pages = sa.Table(
    "indexed_pages",
    metadata,
    owned_by("site_key", sites.c.key, primary_key=True),
    sa.Column("page_number", sa.Integer, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    # The name under which a browser asks for this page's index.
    sa.Column("page_id", sa.Text, nullable=False),
    sa.Column("content_hash", sa.BigInteger, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Index(None, "site_key", "page_id"),
)

page_phrases = sa.Table(
    "page_phrases",
    metadata,
    sa.Column("site_key", sa.BigInteger, primary_key=True),
    sa.Column("page_number", sa.Integer, primary_key=True),
    sa.Column("entry_number", sa.Integer, primary_key=True),
    # The spellings on this page that only lemma matching found, one a line.
    sa.Column("inflections", sa.Text, nullable=False),
    sa.Index(None, "site_key", "entry_number"),
    sqlite_with_rowid=False,
)
