"""Reads the parts of the stored trees that a batch touches, and writes what it changed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from nextpoll.ids import bounded_id
from nextpoll.stories.forest import Earlier, LinkReason, Namesake, Node, Story
from warehouse.bulk import among, rows_among
from warehouse.database import Connection, insert_rows
from warehouse.stories.groupings import GROUPED_POSTS, Grouping, last_move, note_members
from warehouse.tables.posts import posts
from warehouse.tables.stories import corrections, former_members, stories, story_posts

if TYPE_CHECKING:  # It loads Numba, which searching does not need.
    from nextpoll.stories.stream import Placed, StreamPost

_post, _story = story_posts.c, stories.c
_NODES = sa.select(
    _post.position, _post.at, _post.story_id.label("story"), _post.parent, _post.reason
)


class StoredTrees(Earlier):
    def __init__(self, connection: Connection, grouping_key: int) -> None:
        self._connection = connection
        self._key = grouping_key

    def nodes(self, positions: Collection[int]) -> list[Node]:
        return [Node(**row._mapping) for row in self._posts(_NODES, _post.position, positions)]

    def members(self, story_id: int) -> list[Node]:
        return [Node(**row._mapping) for row in self._posts(_NODES, _post.story_id, [story_id])]

    def stories(self, story_ids: Collection[int]) -> list[Story]:
        query = sa.select(*(_story[field.name] for field in fields(Story))).where(
            _story.grouping_key == self._key
        )
        rows = rows_among(self._connection, query, _story.story_id, story_ids)
        return [Story(**{**row._mapping, "live": bool(row.live)}) for row in rows]

    def namesakes(self, post_ids: Collection[str]) -> list[tuple[str, Namesake]]:
        query = sa.select(_post.post_id, _post.position, _post.feed_key, _post.digest).where(
            _post.reason.is_distinct_from(LinkReason.REPEAT.value)
        )
        rows = self._posts(query, _post.post_id, post_ids)
        return sorted((r.post_id, Namesake(r.position, r.feed_key, r.digest)) for r in rows)

    def orphans(self, post_ids: Collection[str]) -> list[tuple[str, int, LinkReason]]:
        query = sa.select(_post.awaits, _post.position, posts.c.repost_of).select_from(
            GROUPED_POSTS
        )
        # Release 0.1.0 stored long ids too as they are.
        named = {form: each for each in post_ids for form in (each, bounded_id(each))}
        rows = self._posts(query.where(_post.awaits.is_not(None)), _post.awaits, named)
        return sorted(
            (named[r.awaits], r.position, LinkReason.REPOST if r.repost_of else LinkReason.REPLY)
            for r in rows
        )

    def _posts(
        self, query: sa.Select[Any], column: sa.Column[Any], values: Collection[Any]
    ) -> Sequence[Any]:
        ours = query.where(_post.grouping_key == self._key)
        return rows_among(self._connection, ours, column, values)


def store_trees(
    connection: Connection,
    grouping: Grouping,
    batch: Sequence["StreamPost"],
    post_keys: Sequence[int],
    placed: "Placed",
) -> set[int]:
    """Store a batch, and return the stories that have lost most of their posts to others."""
    grouping_key = grouping.key
    drained = (
        set() if grouping.awaits_addresses else _note_leavers(connection, grouping_key, placed)
    )
    _change_earlier_posts(connection, grouping_key, placed)
    forest, rows = placed.forest, []
    for index, post in enumerate(batch):
        position = placed.first_position + index
        node, awaited = forest.nodes[position], placed.awaited.get(position)
        row = {
            "grouping_key": grouping_key,
            "position": position,
            "at": post.at,
            "story_id": forest.current_id(node.story),
            "parent": node.parent,
            "reason": node.reason and str(node.reason),
            "post_key": post_keys[index],
            "feed_key": post.feed_key,
            "post_id": post.post_id,
            "digest": placed.digests[index],
            "awaits": awaited and bounded_id(awaited),
            "sample_rank": (position & -position).bit_length() - 1,
        }
        rows.append(tuple(row.values()))
    insert_rows(connection, story_posts, list(row), rows)
    touched = (*forest.stories, *forest.merged)
    stored = [story_id for story_id in touched if story_id < placed.first_position]
    replace_stories(connection, grouping, stored, forest.stories.values())
    for story_id in {forest.current_id(each) for each in forest.shrunk}:
        _narrow_times(connection, grouping_key, story_id)
    if placed.spared:
        _archive_branches(connection, grouping_key, placed.spared)
    return drained


def replace_stories(
    connection: Connection, grouping: Grouping, old: Iterable[int], new: Iterable[Story]
) -> None:
    ours, chosen = _story.grouping_key == grouping.key, _story.story_id == sa.bindparam("_")
    if stored := [{"_": story_id} for story_id in old]:
        connection.execute(stories.delete().where(ours, chosen), stored)
    rows = [
        (
            *(grouping.key, each.story_id, each.root, each.size, each.first_at, each.last_at),
            *(+each.live, each.origin, each.started_at, each.headline),
            each.address or grouping.id_base + each.story_id,
            # A lone post is its own origin, but after a regrouping it may be pinned elsewhere.
            1 if each.size > 1 or each.address or grouping.awaits_addresses else None,
        )
        for each in new
    ]
    insert_rows(connection, stories, _story.keys(), rows)


def _note_leavers(connection: Connection, grouping_key: int, placed: "Placed") -> set[int]:
    """Note the posts that leave a stored story, and all those of a story that ends."""
    forest, first = placed.forest, placed.first_position
    ended, drained = [each for each in forest.merged if each < first], set()
    moved = among(connection, _post.position, sorted(each for each in forest.moved if each < first))
    if forest.moved:
        note_members(connection, grouping_key, moved)
    for story_id in {forest.current_id(each) for each in forest.shrunk}:
        ours = _post.grouping_key == grouping_key, _post.story_id == story_id
        staying = connection.scalar(sa.select(sa.func.count()).where(*ours, ~moved)) or 0
        left = sa.select(sa.func.count()).select_from(former_members)
        address = forest.stories[story_id].address
        if address and staying <= (
            connection.scalar(left.filter_by(grouping_key=grouping_key, address=address)) or 0
        ):
            drained.add(story_id)
    note_members(connection, grouping_key, among(connection, _post.story_id, [*ended, *drained]))
    return drained


def _change_earlier_posts(connection: Connection, grouping_key: int, placed: "Placed") -> None:
    forest, move = placed.forest, last_move(connection, grouping_key) + 1

    def update(column: sa.Column[int], changes: dict[int, dict[str, Any]]) -> None:
        rows = [{"_": key, **new} for key, new in changes.items() if key < placed.first_position]
        if rows:
            chosen = _post.grouping_key == grouping_key, column == sa.bindparam("_")
            connection.execute(story_posts.update().where(*chosen), rows)

    def into(story_id: int) -> dict[str, Any]:
        return {"story_id": forest.current_id(story_id), "moved": move}

    update(_post.story_id, {gone: into(gone) for gone in forest.merged})
    update(_post.position, {each: into(forest.nodes[each].story) for each in forest.moved})
    relinked = map(forest.node, forest.relinked)
    update(
        _post.position,
        {node.position: {"parent": node.parent, "reason": node.reason} for node in relinked},
    )
    update(_post.position, {each: {"awaits": None} for each in placed.no_longer_waiting})


def _archive_branches(connection: Connection, grouping_key: int, spared: dict[int, int]) -> None:
    """Archive what a correction has cut off, once it has been idle longer than all the pool.

    The pool knows a split story only as one, under its first root.
    """
    ours = _story.grouping_key == grouping_key
    corrected = sa.select(corrections.c.address).filter_by(grouping_key=grouping_key)
    idle = sa.select(_story.story_id, _story.root).where(
        ours, _story.live == 1, _story.last_at < min(spared.values())
    )
    cut_off = idle.where(_story.address.in_(corrected)).union(idle.where(_story.story_id < 0))
    ended = [story_id for story_id, root in connection.execute(cut_off) if root not in spared]
    chosen = among(connection, _story.story_id, ended)
    connection.execute(stories.update().where(ours, chosen).values(live=0))


def _narrow_times(connection: Connection, grouping_key: int, story_id: int) -> None:
    span = sa.select(sa.func.min(_post.at), sa.func.max(_post.at))
    ours = {"grouping_key": grouping_key, "story_id": story_id}
    first_at, last_at = connection.execute(span.filter_by(**ours)).one()
    connection.execute(
        stories.update().filter_by(**ours).values(first_at=first_at, last_at=last_at)
    )
