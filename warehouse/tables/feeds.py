"""Tags, the history of each post, the queue of articles, and what sources listed before."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, feeds, posts

feed_tags = sa.Table(
    "feed_tags",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True, index=True),
)

# A feed that is given one of these tags has its articles fetched from then on.
full_text_tags = sa.Table(
    "full_text_tags",
    metadata,
    owned_by("dataset", datasets.c.name, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True),
)

# Every version of a post that was edited, the first included. The post itself has the newest.
post_versions = sa.Table(
    "post_versions",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True),
    # From 1.
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("text", sa.Text),
)

# What has happened to posts since they were stored. See nextpoll.posts.Change.
post_changes = sa.Table(
    "post_changes",
    metadata,
    # Never reused, and rising in commit order within a dataset, so it serves as a cursor.
    sa.Column("key", Key, primary_key=True),
    sa.Column("dataset", sa.Text, nullable=False),
    owned_by("post_key", posts.c.key, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
    # The number of the version that an edit made.
    sa.Column("version", sa.Integer),
    sa.Index(None, "dataset", "key"),
    sqlite_autoincrement=True,
)

articles = sa.Table(
    "articles",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    # When it may next be taken; for one that is held, when the lease ends.
    sa.Column("due_at", sa.BigInteger, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("requests", sa.Integer, nullable=False),
    sa.Column("tried_at", sa.BigInteger),
    # Why the post has no article text, or none yet.
    sa.Column("reason", sa.Text),
    sa.Index(None, "dataset", "state", "server", "post_key"),
)

# The ids on each feed's newest page when it was last read, in their order there, as JSON.
newest_pages = sa.Table(
    "newest_pages",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    sa.Column("post_ids", sa.Text, nullable=False),
)

# What a sitemap or a page has listed so far. See nextpoll.feeds.sightings.
sightings = sa.Table(
    "sightings",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    sa.Column("first_look_at", sa.BigInteger, nullable=False),
    sa.Column("marks", sa.LargeBinary, nullable=False),
)
