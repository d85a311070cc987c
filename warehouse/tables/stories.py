"""A dataset's story trees, and how far its stream has been grouped."""

from typing import Any

import sqlalchemy as sa

from warehouse.tables import Key, metadata, owned_by
from warehouse.tables.posts import datasets, posts

groupings = sa.Table(
    "story_groupings",
    metadata,
    sa.Column("key", Key, primary_key=True),
    owned_by("dataset", datasets.c.name, nullable=False, unique=True),
    # Rises with every change, so that of two runs that did the same work only one stores it.
    sa.Column("version", sa.BigInteger, nullable=False),
    # JSON: the settings that made the trees, and those that a user chose for this dataset.
    sa.Column("settings", sa.Text, nullable=False),
    sa.Column("choices", sa.Text, nullable=False),
    # The dataset's revision, and its last post key, when posts were last queued.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("cursor", sa.BigInteger, nullable=False),
    # How many posts are grouped, the latest turn among them, and the latest time.
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("last_turn", sa.BigInteger),
    sa.Column("last_at", sa.BigInteger),
    # Names the search index. A new one has it built again.
    sa.Column("index_token", sa.Text, nullable=False),
    # A new story's address is this plus its id. It rises past every address that has been given.
    sa.Column("id_base", sa.BigInteger, nullable=False, server_default="0"),
    # Whether the posts are being grouped again, and earlier addresses wait for their stories.
    sa.Column("awaits_addresses", sa.Boolean, nullable=False, server_default=sa.false()),
)


def _only_with(column: str) -> dict[str, Any]:
    return dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text(f"{column} IS NOT NULL"))


checkpoints = sa.Table(
    "story_checkpoints",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("pool", sa.LargeBinary, nullable=False),
)

# The posts that wait to be grouped, in the order of the primary key.
queue = sa.Table(
    "story_queue",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    # When a post was published, or for one that was fetched while fresh, when it was.
    sa.Column("turn", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, primary_key=True),
    sa.Column("post_key", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

stories = sa.Table(
    "stories",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("story_id", sa.BigInteger, primary_key=True),
    sa.Column("root", sa.BigInteger, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("first_at", sa.BigInteger, nullable=False),
    sa.Column("last_at", sa.BigInteger, nullable=False),
    # 1 while it is in the pool, or was lately split from one that is; 0 once it is archived.
    sa.Column("live", sa.SmallInteger, nullable=False),
    # The post that is shown as the root, and its time; and the post that gives the headline.
    sa.Column("origin", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("started_at", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("headline", sa.BigInteger, nullable=False, server_default="0"),
    # The id that users see. See warehouse.stories.addresses.
    sa.Column("address", sa.BigInteger, nullable=False, server_default="0"),
    # 1 from when it changes until its origin and headline have been found again.
    sa.Column("unsettled", sa.SmallInteger),
    sa.Index(None, "grouping_key", "address"),
    sa.Index(None, "grouping_key", "unsettled", **_only_with("unsettled")),
    sqlite_with_rowid=False,
)

story_posts = sa.Table(
    "story_posts",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    # Its place in the stream, from 1. `parent` and a story's `root` are positions too.
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("story_id", sa.BigInteger, nullable=False),
    sa.Column("parent", sa.BigInteger),
    sa.Column("reason", sa.Text),
    # No foreign key: whoever deletes posts discards the dataset's stories.
    sa.Column("post_key", sa.BigInteger, nullable=False),
    sa.Column("feed_key", sa.BigInteger, nullable=False),
    sa.Column("post_id", sa.Text, nullable=False),
    sa.Column("digest", sa.BigInteger, nullable=False),
    # The id of a stated parent that has not come yet.
    sa.Column("awaits", sa.Text),
    # A number that rises whenever posts change their story or their text, for the index to follow.
    sa.Column("moved", sa.BigInteger),
    # The trailing zero bits of its position: a story's highest are an even sample of it.
    sa.Column("sample_rank", sa.SmallInteger, nullable=False),
    sa.Index(None, "grouping_key", "story_id", "sample_rank", "position"),
    # The id comes first, or SQLite answers a long list of ids by reading the whole grouping.
    sa.Index(None, "post_id", "grouping_key"),
    sa.Index(None, "awaits", "grouping_key", **_only_with("awaits")),
    sa.Index(None, "grouping_key", "moved", **_only_with("moved")),
)

# The posts that a story had when it ended, by which its address finds the story that took it in.
former_members = sa.Table(
    "story_former_members",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("address", sa.BigInteger, primary_key=True),
    sa.Column("post_key", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

corrections = sa.Table(
    "story_corrections",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("address", sa.BigInteger, primary_key=True),
    sa.Column("title", sa.Text),
    sa.Column("origin_key", sa.BigInteger),
    # The grouping's cursor when the story was last corrected.
    sa.Column("cursor", sa.BigInteger, nullable=False),
)

# The posts that a corrected story keeps, however they are grouped.
pins = sa.Table(
    "story_pins",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("post_key", sa.BigInteger, primary_key=True),
    sa.Column("address", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# A post's embedding, a byte for each dimension. It outlasts the trees, but not the post's text.
vectors = sa.Table(
    "story_vectors",
    metadata,
    owned_by("post_key", posts.c.key, primary_key=True, autoincrement=False),
    owned_by("grouping_key", groupings.c.key, nullable=False),
    # The fingerprint of the model that made it.
    sa.Column("model", sa.BigInteger, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

# The sum of the embeddings of each story in the pool. It is no part of the checkpoint, so that it
# can be dropped with the text of one of its posts.
centroids = sa.Table(
    "story_centroids",
    metadata,
    owned_by("grouping_key", groupings.c.key, primary_key=True),
    sa.Column("root", sa.BigInteger, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)
