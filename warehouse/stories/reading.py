"""Reads stories and their posts for people to look at."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.stories.forest import OBSERVED, Story
from nextpoll.stories.summaries import Summary, summarise
from warehouse.database import Connection
from warehouse.stories.groupings import GROUPED_POSTS, TEXT_START, Grouping
from warehouse.stories.trees import StoredTrees, rows_among
from warehouse.tables.posts import feeds, posts
from warehouse.tables.stories import stories, story_posts

_post, _story = story_posts.c, stories.c


class ShownPost(NamedTuple):
    position: int
    at: int
    parent: int | None
    reason: str | None
    post_id: str
    feed_id: str
    author: str | None
    url: str | None
    text: str

    @property
    def edge(self) -> str | None:
        return self.reason and ("observed" if self.reason in OBSERVED else "inferred")


def totals(connection: Connection, grouping: Grouping) -> dict[str, int]:
    query = sa.select(
        sa.func.count().label("stories"),
        sa.func.count().filter(_story.live == 1).label("live_stories"),
        sa.func.count().filter(_story.size == 1).label("single_post_stories"),
    )
    return dict(connection.execute(query.where(_story.grouping_key == grouping.key)).one()._mapping)


def largest_stories(connection: Connection, grouping: Grouping, limit: int) -> list[Story]:
    query = sa.select(_story.story_id).where(_story.grouping_key == grouping.key)
    largest = connection.scalars(query.order_by(_story.size.desc(), _story.story_id).limit(limit))
    found = StoredTrees(connection, grouping.key).stories(largest.all())
    return sorted(found, key=lambda story: (-story.size, story.story_id))


def find_story(connection: Connection, grouping: Grouping, story_id: int) -> Story | None:
    """Return the story with that id or, if it has merged, the one that has its founding post."""
    trees = StoredTrees(connection, grouping.key)
    if not 0 < story_id <= grouping.position:
        return None
    found = trees.stories([story_id]) or trees.stories([trees.nodes([story_id])[0].story])
    return found[0]


def summaries(
    connection: Connection, grouping: Grouping, wanted: Sequence[Story], sample: int = 16
) -> list[Summary]:
    query = (
        sa.select(TEXT_START)
        .select_from(GROUPED_POSTS)
        .where(_post.grouping_key == grouping.key, _post.story_id == sa.bindparam("story"))
        .order_by(_post.sample_rank.desc(), _post.position.desc())
        .limit(sample)
    )
    return summarise([connection.scalars(query, {"story": each.story_id}).all() for each in wanted])


def read_posts(
    connection: Connection, grouping: Grouping, positions: Collection[int]
) -> dict[int, ShownPost]:
    query = (
        sa.select(_post.position, _post.at, _post.parent, _post.reason, _post.post_id)
        .add_columns(feeds.c.feed_id, posts.c.author, posts.c.url, TEXT_START)
        .select_from(GROUPED_POSTS.join(feeds, feeds.c.key == posts.c.feed_key))
        .where(_post.grouping_key == grouping.key)
    )
    rows = rows_among(connection, query, _post.position, positions)
    return {row.position: ShownPost(**row._mapping) for row in rows}


def busiest_feeds(
    connection: Connection, grouping: Grouping, story: Story
) -> list[tuple[str, int]]:
    """Return every feed of the story with its number of posts, the most first."""
    query = (
        sa.select(feeds.c.feed_id, sa.func.count())
        .join_from(story_posts, feeds, feeds.c.key == _post.feed_key)
        .where(_post.grouping_key == grouping.key, _post.story_id == story.story_id)
        .group_by(feeds.c.feed_id)
        .order_by(sa.func.count().desc(), feeds.c.feed_id)
    )
    return [(feed_id, count) for feed_id, count in connection.execute(query)]
