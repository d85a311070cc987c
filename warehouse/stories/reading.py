"""Reads stories and their posts for people to look at."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.stories.forest import OBSERVED, Story
from nextpoll.stories.summaries import Summary, summarise
from warehouse.database import Connection
from warehouse.stories.groupings import POST_TEXT, Grouping
from warehouse.stories.trees import StoredTrees, rows_among
from warehouse.tables.posts import feeds, posts
from warehouse.tables.stories import stories, story_posts

_MAX_CHARACTERS = 2000
_post, _story = story_posts.c, stories.c
_text = sa.func.substr(POST_TEXT, 1, _MAX_CHARACTERS)
_with_posts = story_posts.join(posts, posts.c.key == _post.post_key)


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


class StoryTotals(NamedTuple):
    stories: int
    live: int
    single_posts: int


def totals(connection: Connection, grouping: Grouping) -> StoryTotals:
    count = sa.func.count()
    query = sa.select(count, count.filter(_story.live == 1), count.filter(_story.size == 1))
    return StoryTotals(*connection.execute(query.where(_story.grouping_key == grouping.key)).one())


def largest_stories(connection: Connection, grouping: Grouping, limit: int) -> list[Story]:
    query = sa.select(_story.story_id).where(_story.grouping_key == grouping.key)
    largest = connection.scalars(query.order_by(_story.size.desc(), _story.story_id).limit(limit))
    found = StoredTrees(connection, grouping.key).stories(largest.all())
    return sorted(found, key=lambda story: (-story.size, story.story_id))


def find_story(connection: Connection, grouping: Grouping, story_id: int) -> Story | None:
    """The story with that id or, if it has merged, the one that has its founding post."""
    trees = StoredTrees(connection, grouping.key)
    if not 0 < story_id <= grouping.position:
        return None
    found = trees.stories([story_id]) or trees.stories([trees.nodes([story_id])[0].story])
    return found[0]


def summaries(
    connection: Connection, grouping: Grouping, wanted: Sequence[Story], sample: int = 16
) -> list[Summary]:
    query = (
        sa.select(_text)
        .select_from(_with_posts)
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
        .add_columns(feeds.c.feed_id, posts.c.author, posts.c.url, _text)
        .select_from(_with_posts.join(feeds, feeds.c.key == posts.c.feed_key))
        .where(_post.grouping_key == grouping.key)
    )
    rows = rows_among(connection, query, _post.position, positions)
    return {row[0]: ShownPost(*row) for row in rows}


def busiest_feeds(
    connection: Connection, grouping: Grouping, story: Story
) -> list[tuple[str, int]]:
    """Every feed of the story with its number of posts, the most first."""
    counts = (
        sa.select(_post.feed_key, sa.func.count().label("posts"))
        .where(_post.grouping_key == grouping.key, _post.story_id == story.story_id)
        .group_by(_post.feed_key)
        .subquery()
    )
    query = sa.select(feeds.c.feed_id, counts.c.posts).join(
        counts, counts.c.feed_key == feeds.c.key
    )
    ordered = query.order_by(counts.c.posts.desc(), feeds.c.feed_id)
    return [(feed_id, count) for feed_id, count in connection.execute(ordered)]
