"""The ids that users see, which outlast the trees.

A story's ``story_id`` is the warehouse's own, and changes when posts are grouped again. Its address
does not. When a story ends, its posts are noted under its address, which from then on leads to the
story that has most of them. No address is given twice.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.stories.forest import Story
from warehouse.database import Connection, chunks
from warehouse.stories.groupings import Grouping, change, command_for, holds_post
from warehouse.stories.trees import StoredTrees
from warehouse.tables.posts import posts
from warehouse.tables.stories import former_members, pins, stories, story_posts

_post, _story, _former = story_posts.c, stories.c, former_members.c
_PARTS_NAMED = 5


class NoSuchStoryError(NextpollError):
    """The address has never been given, or is waiting for the posts to be grouped again."""


class StoryGoneError(NoSuchStoryError):
    """No story has most of its posts. ``parts`` are those that have most, with how many."""

    def __init__(self, address: int, parts: list[tuple[Story, int]]) -> None:
        self.parts = parts
        where = ", ".join(str(story.address) for story, _ in parts)
        super().__init__(
            f"Story {address} is gone: no story has most of its posts. Look for them in {where}."
            if parts
            else f"There is no story {address} any more. Search for its subject instead."
        )


def find_story(connection: Connection, grouping: Grouping, address: int) -> Story:
    """Return the story with that address, or the one that has most of the posts that it had."""
    trees = StoredTrees(connection, grouping.key)
    if not 0 < address <= grouping.id_base + grouping.position:
        raise NoSuchStoryError(
            f"The dataset {grouping.dataset!r} has no story {address}. Look its id up by a search."
        )
    ours = _story.grouping_key == grouping.key, _story.address == address
    if found := trees.stories(connection.scalars(sa.select(_story.story_id).where(*ours)).all()):
        return found[0]
    if grouping.awaits_addresses:
        raise NoSuchStoryError(
            f"Story {address} will be back once the posts are grouped again. "
            f"Run '{command_for(grouping.dataset)}'."
        )
    counts = _whereabouts(connection, grouping, _former.address == address)[address]
    largest = sorted(counts, key=lambda each: (-counts[each], each))[:_PARTS_NAMED]
    parts = [(story, counts[each]) for each in largest for story in trees.stories([each])]
    if parts and 2 * parts[0][1] > sum(counts.values()):
        return parts[0][0]
    raise StoryGoneError(address, parts)


def new_address(connection: Connection, grouping: Grouping) -> tuple[Grouping, int]:
    """Take an address that no story has had, and that no post to come will give its own."""
    grouping = change(connection, grouping, id_base=grouping.id_base + 1)
    return grouping, grouping.id_base + grouping.position


def renumber(connection: Connection, grouping: Grouping, story_ids: Collection[int]) -> Grouping:
    """Give new addresses to stories whose old ones have followed their posts elsewhere."""
    for story_id in sorted(story_ids):
        grouping, address = new_address(connection, grouping)
        ours = _story.grouping_key == grouping.key, _story.story_id == story_id
        connection.execute(stories.update().where(*ours).values(address=address))
    return grouping


def hand_addresses_on(connection: Connection, grouping: Grouping) -> Grouping:
    """After a regrouping, give each story the address of the largest one that it took in.

    A blend of several keeps its new address, unless one of them is half of it. If it fell apart
    again, an old address might otherwise follow posts that it never had.
    """
    ours = _former.grouping_key == grouping.key
    is_stored = sa.exists().where(posts.c.key == _former.post_key)
    connection.execute(former_members.delete().where(ours, ~is_stored))
    pinned = sa.select(pins.c.address).where(pins.c.grouping_key == grouping.key)
    in_grouping = _story.grouping_key == grouping.key
    corrected = sa.select(_story.story_id).where(in_grouping, _story.address.in_(pinned))
    taken = set(connection.scalars(corrected))
    claims = [
        (count, address, story_id)
        for address, counts in _whereabouts(connection, grouping).items()
        for story_id, count in counts.items()
        if 2 * count > sum(counts.values())
    ]
    rivals = Counter(story_id for *_, story_id in claims)
    blends = StoredTrees(connection, grouping.key).stories([s for s in rivals if rivals[s] > 1])
    sizes, given = {story.story_id: story.size for story in blends}, {}
    for count, address, story_id in sorted(claims, key=lambda claim: (-claim[0], claim)):
        if story_id not in taken and 2 * count >= sizes.get(story_id, 0):
            taken.add(story_id)
            given[address] = story_id
    if given:
        chosen = stories.update().where(in_grouping, _story.story_id == sa.bindparam("_"))
        connection.execute(chosen, [{"_": new, "address": old} for old, new in given.items()])
    for chunk in chunks(given):
        connection.execute(former_members.delete().where(ours, _former.address.in_(chunk)))
    return change(connection, grouping, awaits_addresses=False)


def _whereabouts(
    connection: Connection, grouping: Grouping, *where: Any
) -> dict[int, dict[int, int]]:
    """Count, for former addresses, how many of their surviving posts each story has."""
    query = (
        sa.select(_former.address, _post.story_id, sa.func.count())
        .join_from(former_members, posts, posts.c.key == _former.post_key)
        .join(story_posts, holds_post(grouping))
        .where(_former.grouping_key == grouping.key, *where)
        .group_by(_former.address, _post.story_id)
    )
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for address, story_id, count in connection.execute(query):
        counts[address][story_id] = count
    return counts
