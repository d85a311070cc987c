import sqlalchemy as sa

from nextpoll.stories.forest import OBSERVED, LinkReason
from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.stories.groupings import ITS_STORY
from warehouse.tables.posts import feeds
from warehouse.tables.stories import groupings, stories, story_posts


def _rows(_connection: Connection, dataset: str) -> sa.Executable:
    """Show each tree from its origin, as ``nextpoll.stories.outline`` does."""
    post, story = story_posts.c, stories.c
    stored, parent, parent_feed = story_posts.alias(), story_posts.alias(), feeds.alias()
    grouping_key = sa.select(groupings.c.key).where(groupings.c.dataset == dataset)
    is_origin = post.position == story.origin
    is_observed = post.reason.in_(sorted(map(str, OBSERVED)))
    follows_a_stray = (
        ~is_observed & (stored.c.at < story.started_at) & (post.at >= story.started_at)
    )

    def shown(under_origin: object, as_stored: object) -> sa.Case[str]:
        is_rehung = post.parent.is_(None) | follows_a_stray
        return sa.case((is_origin, sa.null()), (is_rehung, under_origin), else_=as_stored)

    def at(table: sa.FromClause, position: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        return (table.c.grouping_key == post.grouping_key) & (table.c.position == position)

    edge = shown("inferred", sa.case((is_observed, "observed"), else_="inferred"))
    return (
        sa.select(post.post_id, sa.cast(story.address, sa.Text), parent.c.post_id, edge)
        .add_columns(shown(LinkReason.MERGED.value, post.reason))
        .add_columns(feeds.c.feed_id, parent_feed.c.feed_id, post.at, is_origin)
        .join_from(story_posts, feeds, feeds.c.key == post.feed_key)
        .join(stories, ITS_STORY)
        .outerjoin(stored, at(stored, post.parent))
        .outerjoin(parent, at(parent, shown(story.origin, post.parent)))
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
        *("feed_id", "parent_feed_id", "published_at", "is_origin"),
    ),
    rows=_rows,
    types={"is_origin": bool},
    personal=("post_id", "parent_id", "feed_id", "parent_feed_id"),
)
