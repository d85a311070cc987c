"""One schema for all platforms: profiles, feeds, posts and the responses to them."""

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # Rises whenever the dataset's posts change.
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
    # Text was erased from the warehouse, and the files derived from it are yet to be removed.
    sa.Column("has_stale_copies", sa.Boolean, nullable=False, server_default=sa.false()),
    # Names the search index. A new one has it built again, on every machine.
    sa.Column("index_token", sa.Text, nullable=False, server_default=""),
)

profiles = sa.Table(
    "profiles",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("platform", sa.Text, nullable=False),
    sa.Column("profile_id", sa.Text, nullable=False),
    sa.Column("handle", sa.Text),
    sa.Column("display_name", sa.Text),
    sa.Column("description", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("follower_count", sa.BigInteger),
    sa.Column("post_count", sa.BigInteger),
    sa.Column("created_at", sa.BigInteger),
    sa.Column("observed_at", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("platform", "profile_id"),
)

feeds = sa.Table(
    "feeds",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False),
    sa.Column("feed_id", sa.Text, nullable=False),
    sa.Column("platform", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    # What the platform's adapter needs to fetch it: a URL or an account's id. Follows moves.
    sa.Column("source", sa.Text),
    # The API's root, where it is not the platform's default.
    sa.Column("base_url", sa.Text),
    sa.Column("title", sa.Text),
    sa.Column("profile_key", sa.ForeignKey(profiles.c.key, ondelete="SET NULL")),
    sa.Column("added_at", sa.BigInteger, nullable=False),
    # The title is the user's, and the source's does not replace it.
    sa.Column("has_own_title", sa.Boolean, nullable=False, server_default=sa.false()),
    # The pages of its new posts are fetched for their text.
    sa.Column("full_text", sa.Boolean, nullable=False, server_default=sa.false()),
    # For a site without a feed: "sitemap" or "links", and the CSS selector of those links.
    sa.Column("reading", sa.Text),
    sa.Column("selector", sa.Text),
    # JSON that names environment variables, and never holds their values.
    sa.Column("secrets", sa.Text),
    # What its reader last skipped, repaired or assumed, a sentence a line.
    sa.Column("notes", sa.Text),
    sa.UniqueConstraint("dataset", "feed_id"),
    sqlite_autoincrement=True,
)

posts = sa.Table(
    "posts",
    metadata,
    # Never reused, and rising in commit order within a dataset, so it serves as a cursor.
    sa.Column("key", Key, primary_key=True),
    owned_by("feed_key", feeds.c.key, nullable=False),
    sa.Column("post_id", sa.Text, nullable=False),
    # As the source states it: possibly absent, or in the future.
    sa.Column("published_at", sa.BigInteger),
    sa.Column("first_seen_at", sa.BigInteger, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("text", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("reply_to", sa.Text),
    sa.Column("repost_of", sa.Text),
    # When it could first be fetched, if an imported file said so.
    sa.Column("visible_at", sa.BigInteger),
    sa.Column("language", sa.Text),
    # Lists, as JSON. An empty one is absent.
    sa.Column("categories", sa.Text),
    sa.Column("enclosures", sa.Text),
    sa.Column("links", sa.Text),
    sa.Column("withdrawn_at", sa.BigInteger),
    # The main text of the page at ``url``, as it was when it was fetched.
    sa.Column("full_text", sa.Text),
    sa.UniqueConstraint("feed_key", "post_id"),
    sqlite_autoincrement=True,
)

# What is left of a post that the user deleted, so that it is not stored again.
tombstones = sa.Table(
    "tombstones",
    metadata,
    owned_by("feed_key", feeds.c.key, primary_key=True),
    # A digest of its id, or of its address, title and time.
    sa.Column("mark", sa.Text, primary_key=True),
)

comments = sa.Table(
    "comments",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True),
    sa.Column("comment_id", sa.Text, primary_key=True),
    # The comment that this one answers; absent at the first level.
    sa.Column("parent_id", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("text", sa.Text),
    sa.Column("published_at", sa.BigInteger),
    sa.Column("first_seen_at", sa.BigInteger, nullable=False),
)

reposts = sa.Table(
    "reposts",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True),
    sa.Column("repost_id", sa.Text, primary_key=True),
    sa.Column("author", sa.Text),
    sa.Column("published_at", sa.BigInteger),
    sa.Column("first_seen_at", sa.BigInteger, nullable=False),
)

reaction_counts = sa.Table(
    "reaction_counts",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("observed_at", sa.BigInteger, nullable=False),
)
