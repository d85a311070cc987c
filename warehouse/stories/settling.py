"""Finishes the stories that have changed: their corrections, addresses, origins and headlines."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from nextpoll.stories.forest import OBSERVED, Story
from nextpoll.stories.origins import (
    CHARACTERS,
    EARLY_POSTS,
    SAMPLE_POSTS,
    Landmarks,
    Member,
    landmarks,
)
from warehouse.bulk import rows_among
from warehouse.cycle_collector import collector_paused
from warehouse.database import Connection, Database
from warehouse.post_queries import POST_TEXT
from warehouse.stories import groupings
from warehouse.stories.addresses import hand_addresses_on
from warehouse.stories.groupings import GROUPED_POSTS, SAMPLE_ORDER, Grouping, holds_post
from warehouse.stories.pinning import obey_pins
from warehouse.stories.trees import StoredTrees
from warehouse.tables.posts import posts
from warehouse.tables.stories import corrections, stories, story_posts

_post, _story = story_posts.c, stories.c
_STORIES_AT_A_TIME = 500
# A larger story may begin with more strays, so one in so many of its posts counts as early.
_POSTS_PER_EARLY_ONE, _MOST_EARLY_POSTS = 24, 256


def settle_stories(database: Database, dataset: str) -> None:
    """Settle them a few at a time. What a kill leaves is found again by the next call."""
    while True:
        with database.write() as connection:
            grouping = groupings.require_grouping(connection, dataset, lock=True)
            is_whole = grouping.revision >= 0 and not groupings.queued(connection, grouping)
            if grouping.awaits_addresses and not is_whole:
                return  # Whoever groups the last post will do it.
            grouping = obey_pins(connection, grouping)
            if grouping.awaits_addresses:
                grouping = hand_addresses_on(connection, grouping)
        if _find_origins(database, grouping) or not is_whole:
            return


@collector_paused()
def _find_origins(database: Database, grouping: Grouping) -> bool:
    """Return False if the stories changed meanwhile."""
    ours = _story.grouping_key == grouping.key
    waiting = sa.select(_story.story_id).where(ours, _story.unsettled.is_not(None))
    while True:
        with database.read() as connection:
            story_ids = connection.scalars(waiting.limit(_STORIES_AT_A_TIME)).all()
            if not story_ids:
                return True
            rows = _landmarks(connection, grouping, story_ids)
        with database.write() as connection:
            if groupings.find_grouping(connection, grouping.dataset, lock=True) != grouping:
                return False
            chosen = stories.update().where(ours, _story.story_id == sa.bindparam("_"))
            connection.execute(chosen.values(unsettled=None), rows)


def _landmarks(
    connection: Connection, grouping: Grouping, story_ids: Sequence[int]
) -> list[dict[str, Any]]:
    found = StoredTrees(connection, grouping.key).stories(story_ids)
    marks = {each.story_id: Landmarks(each.root, each.first_at, each.root) for each in found}
    members = _members(connection, grouping, [each for each in found if each.size > 1])
    marks |= landmarks(members, {each.story_id: each.size for each in found})
    rows = {story_id: {"_": story_id, **mark._asdict()} for story_id, mark in marks.items()}
    fixed = sa.select(_post.story_id, _post.position, _post.at)
    # An origin whose text has expired cannot be judged again, and stays.
    blank = fixed.select_from(GROUPED_POSTS).where(
        _post.grouping_key == grouping.key, POST_TEXT == ""
    )
    chosen = (
        fixed.join_from(corrections, posts, posts.c.key == corrections.c.origin_key)
        .join(story_posts, holds_post(grouping))
        .where(corrections.c.grouping_key == grouping.key)
    )
    expired = rows_among(connection, blank, _post.position, [story.origin for story in found])
    for story_id, position, at in (*expired, *connection.execute(chosen)):
        if story_id in rows:
            rows[story_id].update(origin=position, started_at=at)
    return list(rows.values())


def _members(connection: Connection, grouping: Grouping, found: Sequence[Story]) -> list[Member]:
    """Read each story's first posts and a sample. A reply or repost is never where one began."""
    is_own = _post.reason.is_(None) | _post.reason.not_in(sorted(map(str, OBSERVED)))
    ours = _post.grouping_key == grouping.key
    positions = sa.select(_post.position).where(ours, is_own, _post.story_id == sa.bindparam("id"))
    early, sampled = set[int](), set[int]()
    first = positions.order_by(_post.at, _post.position).limit(sa.bindparam("count"))
    sample = positions.order_by(*SAMPLE_ORDER).limit(SAMPLE_POSTS)
    for story in found:
        if story.size > SAMPLE_POSTS:
            count = min(max(EARLY_POSTS, story.size // _POSTS_PER_EARLY_ONE), _MOST_EARLY_POSTS)
            early.update(connection.scalars(first, {"id": story.story_id, "count": count}).all())
            sampled.update(connection.scalars(sample, {"id": story.story_id}).all())
    texts = (
        sa.select(
            _post.story_id, _post.position, _post.at, sa.func.substr(POST_TEXT, 1, CHARACTERS)
        )
        .select_from(GROUPED_POSTS)
        .where(ours, is_own)
    )
    small = [story.story_id for story in found if story.size <= SAMPLE_POSTS]
    whole = rows_among(connection, texts, _post.story_id, small)
    parts = rows_among(connection, texts, _post.position, early | sampled)
    return [Member(story, position, at, text, True) for story, position, at, text in whole] + [
        Member(story, position, at, text, position in sampled)
        for story, position, at, text in parts
    ]
