"""Crawls, their URLs (frontier and seen-set in one), pages, links and observations.

A URL is ``(crawl_key, number)``. Numbers count from 0 in the order of discovery, and last as long
as the crawl. The large tables have no foreign keys, which would cost a look-up per row written.
"""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by


def _crawl_key() -> sa.Column[int]:
    return sa.Column("crawl_key", sa.BigInteger, primary_key=True)


def _number(name: str = "number") -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True)


crawls = sa.Table(
    "crawls",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    # What the spider of the latest run was told, as JSON.
    sa.Column("arguments", sa.Text, nullable=False),
    # The one process that may write the crawl, and when its lease runs out.
    sa.Column("holder", sa.Text),
    # With a fraction, unlike other times: it also tells which of two crawls ran last.
    sa.Column("held_until", sa.Double),
    sa.UniqueConstraint("kind", "name"),
    sqlite_autoincrement=True,
)

# One traversal, in as many runs as it takes. Each re-crawl is a new pass.
crawl_passes = sa.Table(
    "crawl_passes",
    metadata,
    owned_by("crawl_key", crawls.c.key, primary_key=True),
    _number("pass_number"),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("ended_at", sa.BigInteger),
    sa.Column("ending", sa.Text),
    # What the spider needs to resume, beyond the frontier, as JSON.
    sa.Column("checkpoint", sa.Text, nullable=False),
)

crawl_urls = sa.Table(
    "crawl_urls",
    metadata,
    _crawl_key(),
    _number(),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("url_hash", sa.BigInteger, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Column("depth", sa.Integer, nullable=False),
    sa.Column("priority", sa.Double, nullable=False),
    # The page whose link, or redirect, queued it.
    sa.Column("parent_number", sa.Integer),
    # Redirects followed in a row to get here.
    sa.Column("redirects", sa.Integer, nullable=False),
    sa.Column("visits", sa.Integer, nullable=False),
    # How the link to it was spelled, if not as its canonical URL.
    sa.Column("address", sa.Text),
    sa.UniqueConstraint("url_hash", "crawl_key"),
    sqlite_with_rowid=False,
)
sa.Index(
    "ix_crawl_urls_frontier",
    crawl_urls.c.crawl_key,
    crawl_urls.c.priority.desc(),
    crawl_urls.c.number,
    sqlite_where=sa.text("state = 'queued'"),
    postgresql_where=sa.text("state = 'queued'"),
)

# The latest answer for each URL that had one.
pages = sa.Table(
    "pages",
    metadata,
    _crawl_key(),
    _number(),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    # The page that this one duplicates, or redirects to.
    sa.Column("same_as_number", sa.Integer),
    sa.Column("content_hash", sa.BigInteger),
    sa.Column("etag", sa.Text),
    sa.Column("last_modified", sa.Text),
    sa.Column("fetched_at", sa.BigInteger, nullable=False),
    sa.Column("changed_at", sa.BigInteger, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("description", sa.Text),
    # Document.features and Document.metadata, as JSON.
    sa.Column("features", sa.Text),
    sa.Column("metadata", sa.Text),
    # The visible text, where the spider keeps it.
    sa.Column("text", sa.Text),
    sa.Index(None, "content_hash"),
)

links = sa.Table(
    "links",
    metadata,
    _crawl_key(),
    _number("source_number"),
    _number("target_number"),
    sa.Column("anchor", sa.Text, nullable=False),
    sa.Column("nofollow", sa.SmallInteger, nullable=False),
    sqlite_with_rowid=False,
)

page_observations = sa.Table(
    "page_observations",
    metadata,
    _crawl_key(),
    _number(),
    _number("pass_number"),
    sa.Column("observed_at", sa.BigInteger, nullable=False),
    # As answered, so 304 too; absent when there was no answer.
    sa.Column("status", sa.Integer),
    sa.Column("change", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

page_feeds = sa.Table(
    "page_feeds",
    metadata,
    _crawl_key(),
    _number(),
    _number("position"),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("title", sa.Text),
    sqlite_with_rowid=False,
)
