"""What users correct: a story's name, its origin, and which posts it has."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.stories.corrections import checked_title
from nextpoll.stories.forest import LinkReason, Story
from nextpoll.stories.outline import Outline
from warehouse.database import Connection, Database, insert_rows, storable, upsert
from warehouse.feeds.finding import find_feeds
from warehouse.stories.addresses import find_story, new_address
from warehouse.stories.groupings import Grouping, change, command_for, require_grouping
from warehouse.stories.pinning import obey_pins
from warehouse.stories.reading import outline_of
from warehouse.stories.settling import settle_stories
from warehouse.tables.stories import corrections, pins, stories, story_posts

_post = story_posts.c


def rename(database: Database, dataset: str, address: int, title: str) -> int:
    """Name a story, and return its address, as the other corrections do."""
    with _correcting(database, dataset) as work:
        story = work.story(address)
        work.pin(story.address, work.keys(story).values(), title=checked_title(title))
    return story.address


def set_origin(database: Database, dataset: str, address: int, post_key: int) -> int:
    with _correcting(database, dataset) as work:
        story = work.story(address)
        keys, outline = work.keys(story), outline_of(work.connection, work.grouping, story)
        origin = keys[_position(story, keys, outline, post_key)]
        work.pin(story.address, keys.values(), origin_key=origin)
    return story.address


def merge(database: Database, dataset: str, address: int, others: Sequence[int]) -> int:
    """Have a story take others in. It keeps its name and origin, or else takes theirs."""
    with _correcting(database, dataset) as work:
        found = {story.address: story for story in map(work.story, (address, *others))}
        if len(found) == 1:
            raise NextpollError(f"These are all one story, {min(found)}. Name another to merge.")
        chosen = [work.chosen(each) for each in found]
        kept = {name: next((c[name] for c in chosen if c[name]), None) for name in chosen[0]}
        address, *others = found
        for other in others:
            work.forget(other)
        keys = [key for story in found.values() for key in work.keys(story).values()]
        work.pin(address, keys, **kept)
    return address


def split(database: Database, dataset: str, address: int, post_key: int) -> tuple[int, int]:
    """Split off a post with all below it, and return the addresses of the rest and the branch.

    The larger part keeps the address and the name, so that old links find most of their posts.
    """
    with _correcting(database, dataset) as work:
        story = work.story(address)
        keys, outline = work.keys(story), outline_of(work.connection, work.grouping, story)
        top = _position(story, keys, outline, post_key)
        if top == outline.root:
            raise NextpollError(
                f"That post is the origin, so its branch is all of story {story.address}. "
                "Choose a post below it, or set another origin first."
            )
        branch = {keys[position] for position, _ in outline.walk(top)}
        smaller, larger = sorted((branch, set(keys.values()) - branch), key=len)
        work.grouping, new = new_address(work.connection, work.grouping)
        origin = work.chosen(story.address)["origin_key"]
        for part, its_address in ((larger, story.address), (smaller, new)):
            work.pin(its_address, part, origin_key=origin if origin in part else None)
    return (story.address, new) if smaller is branch else (new, story.address)


def reset(database: Database, dataset: str, address: int) -> int:
    """Forget a story's corrections. Its posts stay where they are until they are grouped again."""
    with _correcting(database, dataset) as work:
        story = work.story(address)
        work.forget(story.address)
    return story.address


def find_post_key(
    connection: Connection, dataset: str, address: int, post_id: str, feed: str | None
) -> int:
    """Return the key of a story's post. Several feeds may have a post with that id."""
    grouping = require_grouping(connection, dataset)
    story = find_story(connection, grouping, address)
    query = sa.select(_post.post_key, _post.reason).where(
        _post.post_id == storable(post_id),
        _post.grouping_key == grouping.key,
        _post.story_id + 0 == story.story_id,
    )
    if feed:
        query = query.where(_post.feed_key.in_(find_feeds(connection, dataset, [feed])))
    found = connection.execute(query).all()
    found = [row for row in found if row.reason != LinkReason.REPEAT] or found
    if not found:
        raise NextpollError(
            f"Story {story.address} has no post {post_id[:200]!r}. "
            f"Look its id up with '{command_for(dataset, 'export stories')}'."
        )
    if len(found) > 1:
        raise NextpollError(f"Several feeds have a post {post_id[:200]!r}. Name the feed too.")
    return int(found[0].post_key)


def _position(story: Story, keys: dict[int, int], outline: Outline, post_key: int) -> int:
    """Find a post in its story. A repeat stands for the post that it repeats."""
    for position, key in keys.items():
        if key == post_key:
            node = outline.nodes[position]
            return node.parent if node.parent and node.reason == LinkReason.REPEAT else position
    raise NextpollError(f"That post is no longer in story {story.address}. Open the story again.")


@dataclass
class _Work:
    connection: Connection
    grouping: Grouping

    def story(self, address: int) -> Story:
        """Find a story, and note that it has to be settled again."""
        story = find_story(self.connection, self.grouping, address)
        ours = stories.update().filter_by(grouping_key=self.grouping.key, story_id=story.story_id)
        self.connection.execute(ours.values(unsettled=1))
        return story

    def keys(self, story: Story) -> dict[int, int]:
        query = sa.select(_post.position, _post.post_key)
        ours = query.filter_by(grouping_key=self.grouping.key, story_id=story.story_id)
        return dict(self.connection.execute(ours).all())

    def chosen(self, address: int) -> dict[str, Any]:
        query = sa.select(corrections.c.title, corrections.c.origin_key)
        ours = query.filter_by(grouping_key=self.grouping.key, address=address)
        title, origin_key = self.connection.execute(ours).first() or (None, None)
        return {"title": title, "origin_key": origin_key}

    def pin(self, address: int, post_keys: Collection[int], **chosen: Any) -> None:
        key = self.grouping.key
        row = {"grouping_key": key, "address": address, "cursor": self.grouping.cursor, **chosen}
        upsert(self.connection, corrections, [row])
        rows = [(key, post_key, address) for post_key in post_keys]
        columns = ("grouping_key", "post_key", "address")
        insert_rows(self.connection, pins, columns, rows, replace=True)

    def forget(self, address: int) -> None:
        for table in (corrections, pins):
            ours = table.delete().filter_by(grouping_key=self.grouping.key, address=address)
            self.connection.execute(ours)


@contextmanager
def _correcting(database: Database, dataset: str) -> Iterator[_Work]:
    with database.write() as connection:
        grouping = require_grouping(connection, dataset, lock=True)
        if grouping.awaits_addresses:
            raise NextpollError(
                "The posts are being grouped again, so no story can be corrected just now. "
                f"Run '{command_for(dataset)}', or wait for it to end."
            )
        work = _Work(connection, change(connection, grouping))
        yield work
        obey_pins(connection, work.grouping)
    settle_stories(database, dataset)
