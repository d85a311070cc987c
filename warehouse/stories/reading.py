"""Reads stories and their posts for people to look at."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.post_text import with_article
from nextpoll.stories.forest import OBSERVED, Story
from nextpoll.stories.outline import Outline
from nextpoll.stories.summaries import Summary, headline, summarise
from warehouse.bulk import among, rows_among
from warehouse.database import Connection
from warehouse.post_queries import FEED_NAME, MAX_CHARACTERS
from warehouse.stories.groupings import (
    GROUPED_POSTS,
    ITS_STORY,
    SAMPLE_ORDER,
    TEXT_START,
    Grouping,
    holds_post,
)
from warehouse.stories.trees import StoredTrees
from warehouse.tables.posts import feeds, posts
from warehouse.tables.stories import corrections, stories, story_posts

_post, _story = story_posts.c, stories.c


class ShownPost(NamedTuple):
    """A post as it is stored. Its ``key`` lasts, while its ``position`` changes with the trees."""

    position: int
    key: int
    at: int
    post_id: str
    feed_id: str
    feed_name: str
    author: str | None
    url: str | None
    withdrawn_at: int | None
    title: str | None
    own_text: str | None
    article: str | None

    @property
    def body(self) -> str:
        return with_article(self.own_text or "", self.article or "", self.title)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.title, self.body)))


class Arrival(NamedTuple):
    """A feed's first post in a story, and how many it has there from the origin on."""

    feed_id: str
    feed_name: str
    post_id: str
    key: int
    at: int
    delay_seconds: int
    posts: int


def edge_of(reason: str | None) -> str | None:
    return reason and ("observed" if reason in OBSERVED else "inferred")


def totals(connection: Connection, grouping: Grouping) -> dict[str, int]:
    query = sa.select(
        sa.func.count().label("stories"),
        sa.func.count().filter(_story.live == 1).label("live_stories"),
        sa.func.count().filter(_story.size == 1).label("single_post_stories"),
    )
    return dict(connection.execute(query.where(_story.grouping_key == grouping.key)).one()._mapping)


def largest_stories(connection: Connection, grouping: Grouping, limit: int) -> list[Story]:
    query = sa.select(_story.story_id).where(_story.grouping_key == grouping.key)
    largest = connection.scalars(query.order_by(_story.size.desc(), _story.address).limit(limit))
    found = StoredTrees(connection, grouping.key).stories(largest.all())
    return sorted(found, key=lambda story: (-story.size, story.address))


def outline_of(connection: Connection, grouping: Grouping, story: Story) -> Outline:
    return Outline(StoredTrees(connection, grouping.key).members(story.story_id), story.origin)


def chosen_titles(
    connection: Connection, grouping: Grouping, wanted: Sequence[Story]
) -> dict[int, str | None]:
    """Return, by address, the names of the stories that were corrected. They need not have one."""
    query = sa.select(corrections.c.address, corrections.c.title).filter_by(
        grouping_key=grouping.key
    )
    addresses = [story.address for story in wanted]
    return dict(rows_among(connection, query, corrections.c.address, addresses))


def headlines(connection: Connection, grouping: Grouping, wanted: Sequence[Story]) -> list[str]:
    words = sa.func.coalesce(sa.func.nullif(posts.c.title, ""), posts.c.text, posts.c.full_text, "")
    query = (
        sa.select(_post.position, sa.func.substr(words, 1, 1000))
        .select_from(GROUPED_POSTS)
        .where(_post.grouping_key == grouping.key)
    )
    texts = dict(rows_among(connection, query, _post.position, [each.headline for each in wanted]))
    chosen = chosen_titles(connection, grouping, wanted)
    return [chosen.get(each.address) or headline(texts.get(each.headline, "")) for each in wanted]


def summaries(
    connection: Connection, grouping: Grouping, wanted: Sequence[Story], sample: int = 16
) -> list[Summary]:
    query = (
        sa.select(TEXT_START)
        .select_from(GROUPED_POSTS)
        .where(_post.grouping_key == grouping.key, _post.story_id == sa.bindparam("story"))
        .order_by(*SAMPLE_ORDER)
        .limit(sample)
    )
    samples = [connection.scalars(query, {"story": each.story_id}).all() for each in wanted]
    return summarise(headlines(connection, grouping, wanted), samples)


def read_posts(
    connection: Connection, grouping: Grouping, positions: Collection[int]
) -> dict[int, ShownPost]:
    texts = (posts.c.title, posts.c.text, posts.c.full_text)
    query = (
        sa.select(_post.position, _post.post_key, _post.at, _post.post_id)
        .add_columns(feeds.c.feed_id, FEED_NAME, posts.c.author, posts.c.url, posts.c.withdrawn_at)
        .add_columns(*(sa.func.substr(text, 1, MAX_CHARACTERS) for text in texts))
        .select_from(GROUPED_POSTS.join(feeds, feeds.c.key == posts.c.feed_key))
        .where(_post.grouping_key == grouping.key)
    )
    rows = rows_among(connection, query, _post.position, positions)
    return {row.position: ShownPost._make(row) for row in rows}


def find_post(connection: Connection, grouping: Grouping, post_key: int) -> tuple[int, int] | None:
    """Return a post's position, and the address of its story."""
    its_story = (_story.grouping_key == grouping.key) & (_story.story_id == _post.story_id)
    query = (
        sa.select(_post.position, _story.address)
        .join_from(posts, story_posts, holds_post(grouping))
        .join(stories, its_story)
        .where(posts.c.key == post_key)
    )
    row = connection.execute(query).first()
    return (row.position, row.address) if row else None


def arrivals(
    connection: Connection, grouping: Grouping, wanted: Sequence[Story]
) -> dict[int, list[Arrival]]:
    """List, by ``story_id``, the feed that had each story first, and then those that followed."""
    is_origin = sa.case((_post.position == _story.origin, 0), else_=1)
    of_feed = _post.story_id, _post.feed_key
    order = is_origin.label("rank"), _post.at, _post.position
    ranked = (
        sa.select(*of_feed, _post.post_id, _post.post_key, *order)
        .add_columns(
            (_post.at - _story.started_at).label("delay"),
            sa.func.count().over(partition_by=of_feed).label("posts"),
            sa.func.row_number().over(partition_by=of_feed, order_by=order).label("place"),
        )
        .join_from(stories, story_posts, ITS_STORY)
        .where(_story.grouping_key == grouping.key, _post.at >= _story.started_at)
        .where(among(connection, _story.story_id, [story.story_id for story in wanted]))
        .subquery()
    )
    first = ranked.c
    query = (
        sa.select(first.story_id, feeds.c.feed_id, FEED_NAME, first.post_id, first.post_key)
        .add_columns(first.at, first.delay, first.posts)
        .select_from(ranked.join(feeds, feeds.c.key == first.feed_key))
        .where(first.place == 1)
        .order_by(first.rank, first.at, first.position)
    )
    found = defaultdict(list)
    for story_id, *arrival in connection.execute(query):
        found[story_id].append(Arrival._make(arrival))
    return found
