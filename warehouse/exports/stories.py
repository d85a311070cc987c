import sqlalchemy as sa

from nextpoll.stories.forest import OBSERVED, LinkReason
from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.posts import feeds
from warehouse.tables.stories import groupings, story_posts


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    post, parent, parent_feed = story_posts.c, story_posts.alias(), feeds.alias()
    grouping_key = sa.select(groupings.c.key).where(groupings.c.dataset == dataset)
    is_parent = (parent.c.grouping_key == post.grouping_key) & (parent.c.position == post.parent)
    edge = sa.case(
        (post.reason.in_(sorted(map(str, OBSERVED))), "observed"),
        (post.reason.is_not(None), "inferred"),
    )
    return (
        sa.select(post.post_id, sa.cast(post.story_id, sa.Text), parent.c.post_id, edge)
        .add_columns(post.reason, feeds.c.feed_id, parent_feed.c.feed_id, post.at)
        .join_from(story_posts, feeds, feeds.c.key == post.feed_key)
        .outerjoin(parent, is_parent)
        .outerjoin(parent_feed, parent_feed.c.key == parent.c.feed_key)
        .where(post.grouping_key == grouping_key.scalar_subquery())
        # A repeat has the id of its parent, which would read as a loop.
        .where(post.reason.is_distinct_from(LinkReason.REPEAT.value))
        .order_by(post.position)
    )


EXPORT = Export(
    description="One row per grouped post: its story, its parent, and why it hangs there.",
    columns=(
        *("post_id", "story_id", "parent_id", "edge", "reason"),
        *("feed_id", "parent_feed_id", "published_at"),
    ),
    rows=_rows,
    personal=("post_id", "parent_id", "feed_id", "parent_feed_id"),
)
