"""Stories gain lasting addresses, origins, corrections and embeddings."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

# A story that merged away left no list of its posts. A few posts of the story that took it in stand
# for them. Its address is the position of its founder, which has moved and was once a root.
_MERGED_AWAY = """
INSERT INTO story_former_members (grouping_key, address, post_key)
SELECT founder.grouping_key, founder.position, sample.post_key
FROM (
    SELECT grouping_key, story_id, post_key,
        row_number() OVER (
            PARTITION BY grouping_key, story_id ORDER BY sample_rank DESC, position
        ) AS place,
        count(*) OVER (PARTITION BY grouping_key, story_id) AS size
    FROM story_posts
) AS sample
JOIN story_posts AS founder
    ON founder.grouping_key = sample.grouping_key AND founder.story_id = sample.story_id
WHERE sample.place <= 7 AND sample.place < sample.size AND founder.moved IS NOT NULL
    AND (founder.reason IS NULL OR founder.reason IN ('merged', 'reply', 'repost'))
    AND NOT EXISTS (
        SELECT 1 FROM stories
        WHERE stories.grouping_key = founder.grouping_key AND stories.story_id = founder.position
    )
"""
_AS_THEY_WERE = """
UPDATE stories SET address = story_id, origin = root, headline = root, started_at = first_at,
    unsettled = CASE WHEN size > 1 THEN 1 END
"""


def upgrade() -> None:
    op.create_table(
        "story_centroids",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("root", sa.BigInteger(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_centroids_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", "root", name=op.f("pk_story_centroids")),
    )
    op.create_table(
        "story_corrections",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("address", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("origin_key", sa.BigInteger(), nullable=True),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_corrections_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", "address", name=op.f("pk_story_corrections")),
    )
    op.create_table(
        "story_former_members",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("address", sa.BigInteger(), nullable=False),
        sa.Column("post_key", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_former_members_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "grouping_key", "address", "post_key", name=op.f("pk_story_former_members")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "story_pins",
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("post_key", sa.BigInteger(), nullable=False),
        sa.Column("address", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_pins_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("grouping_key", "post_key", name=op.f("pk_story_pins")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "story_vectors",
        sa.Column(
            "post_key",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column(
            "grouping_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("model", sa.BigInteger(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grouping_key"],
            ["story_groupings.key"],
            name=op.f("fk_story_vectors_grouping_key"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["post_key"], ["posts.key"], name=op.f("fk_story_vectors_post_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("post_key", name=op.f("pk_story_vectors")),
    )
    op.add_column(
        "stories", sa.Column("origin", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column(
        "stories", sa.Column("started_at", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column(
        "stories", sa.Column("headline", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column(
        "stories", sa.Column("address", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column("stories", sa.Column("unsettled", sa.SmallInteger(), nullable=True))
    op.create_index(
        op.f("ix_stories_grouping_key_address"),
        "stories",
        ["grouping_key", "address"],
        unique=False,
    )
    op.create_index(
        op.f("ix_stories_grouping_key_unsettled"),
        "stories",
        ["grouping_key", "unsettled"],
        unique=False,
        sqlite_where=sa.text("unsettled IS NOT NULL"),
        postgresql_where=sa.text("unsettled IS NOT NULL"),
    )
    op.add_column(
        "story_groupings", sa.Column("id_base", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column(
        "story_groupings",
        sa.Column("awaits_addresses", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.execute(_AS_THEY_WERE)
    op.execute(_MERGED_AWAY)
