"""Search, the work queue, quotas and raw responses."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, feeds, profiles


def _bucket() -> list[sa.Column[str]]:
    # The scope is a host and a credential's fingerprint.
    return [sa.Column(name, sa.Text, primary_key=True) for name in ("platform", "scope", "bucket")]


categories = sa.Table(
    "categories",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    # Below the directory's start, which has the empty path.
    sa.Column("path", sa.Text, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
)

search_hits = sa.Table(
    "search_hits",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("platform", sa.Text, primary_key=True),
    sa.Column("base_url", sa.Text, primary_key=True),
    sa.Column("keyword", sa.Text, primary_key=True),
    owned_by("profile_key", profiles.c.key, primary_key=True, index=True),
    # From 1.
    sa.Column("rank", sa.Integer, nullable=False),
    # What the profile's feed would be fetched by.
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("found_at", sa.BigInteger, nullable=False),
)

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("platform", sa.Text, nullable=False),
    # The API's base URL, or a web feed's host.
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    owned_by("feed_key", feeds.c.key, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    # The lowest goes first.
    sa.Column("priority", sa.Integer, nullable=False),
    # Versioned JSON: what is asked for, and the cursor to go on from.
    sa.Column("walk", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    # When it may next be taken; for one that is held, when the lease ends.
    # For one that failed, when it did.
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.UniqueConstraint("dataset", "job", "platform", "server", "name"),
    sa.Index("ix_tasks_queue", "dataset", "job", "state", "platform", "server", "priority", "key"),
    sqlite_autoincrement=True,
)

raw_responses = sa.Table(
    "raw_responses",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False),
    owned_by("feed_key", feeds.c.key, index=True),
    sa.Column("platform", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    # JSON, as are the headers.
    sa.Column("call", sa.Text, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("headers", sa.Text, nullable=False),
    sa.Column("received_at", sa.BigInteger, nullable=False, index=True),
    # Compressed with zlib.
    sa.Column("body", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

quota_buckets = sa.Table(
    "quota_buckets",
    metadata,
    *_bucket(),
    sa.Column("allowed", sa.BigInteger, nullable=False),
    # Numbers the requests, so that a slow response cannot undo what a later one said.
    sa.Column("sent", sa.BigInteger, nullable=False),
    sa.Column("reported", sa.BigInteger, nullable=False),
    sa.Column("unanswered", sa.BigInteger, nullable=False),
    # The server's word, less what was sent since.
    sa.Column("remaining", sa.BigInteger),
    sa.Column("reset_at", sa.Double, nullable=False),
    sa.Column("blocked_until", sa.Double, nullable=False),
)

quota_requests = sa.Table(
    "quota_requests",
    metadata,
    *_bucket(),
    # When these requests stop counting.
    sa.Column("frees_at", sa.BigInteger, primary_key=True),
    sa.Column("requests", sa.BigInteger, nullable=False),
)

quota_spending = sa.Table(
    "quota_spending",
    metadata,
    sa.Column("platform", sa.Text, primary_key=True),
    # The start of a day in UTC.
    sa.Column("day_at", sa.BigInteger, primary_key=True),
    sa.Column("requests", sa.BigInteger, nullable=False),
    sa.Column("microdollars", sa.BigInteger, nullable=False),
)
