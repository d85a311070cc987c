"""How far a dataset is grouped, and the queue of its posts that are not."""

import shutil
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from filelock import FileLock

from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from nextpoll.posts import FeedState, is_credible
from nextpoll.times import DAY
from warehouse.bulk import among
from warehouse.database import Connection, insert
from warehouse.datasets import dataset_revision
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import datasets, feeds, posts
from warehouse.tables.stories import checkpoints, groupings, queue, stories, story_posts
from warehouse.workspace import Workspace

QUEUE_ORDER = (queue.c.turn, queue.c.at, queue.c.post_key)
POST_TEXT = sa.func.coalesce(posts.c.title + "\n" + posts.c.text, posts.c.title, posts.c.text, "")
TEXT_START = sa.func.substr(POST_TEXT, 1, 2000).label("text")
GROUPED_POSTS = story_posts.join(posts, posts.c.key == story_posts.c.post_key)


class Grouping(NamedTuple):
    """A row of ``story_groupings``."""

    key: int
    dataset: str
    version: int
    settings: str
    choices: str
    revision: int
    cursor: int
    position: int
    last_turn: int | None
    last_at: int | None
    index_token: str


def find_grouping(connection: Connection, dataset: str, *, lock: bool = False) -> Grouping | None:
    query = sa.select(groupings).where(groupings.c.dataset == dataset)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return Grouping(**row._mapping) if row else None


def require_grouping(connection: Connection, dataset: str) -> Grouping:
    if grouping := find_grouping(connection, dataset):
        return grouping
    others = ", ".join(grouped_datasets(connection))
    raise NextpollError(
        f"The dataset {dataset!r} has no stories yet. Run 'nextpoll stories --name {dataset}'"
        + (f", or choose from {others}." if others else ".")
    )


def open_grouping(connection: Connection, dataset: str) -> Grouping:
    """Return the dataset's grouping, created if need be and locked until commit."""
    new = {"dataset": dataset, "version": 0, "settings": "", "choices": "{}", **_nothing_grouped()}
    connection.execute(insert(connection, groupings).values(new).on_conflict_do_nothing())
    grouping = find_grouping(connection, dataset, lock=True)
    assert grouping is not None
    return grouping


def change(connection: Connection, grouping: Grouping, **values: Any) -> Grouping:
    values["version"] = grouping.version + 1
    connection.execute(groupings.update().where(groupings.c.key == grouping.key).values(values))
    return grouping._replace(**values)


def last_move(connection: Connection, grouping_key: int) -> int:
    """Return the number of the latest change that the search index has to follow."""
    moved = story_posts.c.moved
    query = sa.select(moved).where(story_posts.c.grouping_key == grouping_key, moved.is_not(None))
    return connection.scalar(query.order_by(moved.desc()).limit(1)) or 0


def grouped_as(
    connection: Connection, grouping: Grouping, post_keys: Collection[int]
) -> sa.ColumnElement[bool]:
    """Give the condition that finds these posts in ``story_posts``, by the index on their ids."""
    keys, post = sorted(post_keys), story_posts.c
    post_ids = sa.select(posts.c.post_id).where(among(connection, posts.c.key, keys))
    return sa.and_(
        post.post_id.in_(post_ids.correlate(None)),
        post.grouping_key + 0 == grouping.key,
        among(connection, post.post_key, keys),
    )


def grouped_datasets(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(groupings.c.dataset).order_by(groupings.c.dataset)))


def datasets_behind(connection: Connection) -> dict[str, str]:
    """Find the grouped datasets whose posts have changed, or whose last run was cut short.

    Each has a text that changes whenever its posts or its stories do.
    """
    waiting = sa.exists().where(queue.c.grouping_key == groupings.c.key)
    query = (
        sa.select(groupings.c.dataset, datasets.c.revision, groupings.c.version)
        .join_from(groupings, datasets)
        .where((datasets.c.revision != groupings.c.revision) | waiting)
    )
    return {name: f"{revision}.{version}" for name, revision, version in connection.execute(query)}


def discard_stories(connection: Connection, dataset: str) -> None:
    """Drop the trees when posts are deleted. The next run groups the rest in the same way."""
    if grouping := find_grouping(connection, dataset, lock=True):
        restart(connection, grouping)


def discard_story_index(connection: Connection, dataset: str) -> None:
    """Outdate the index when text is blanked. The next run or search builds it anew."""
    if grouping := find_grouping(connection, dataset, lock=True):
        change(connection, grouping, index_token=uuid.uuid4().hex)


def index_folder(workspace: Workspace, dataset: str) -> Path:
    return workspace.home / "story-index" / checked_name(dataset)


def remove_index_files(workspace: Workspace, dataset: str) -> None:
    """Take the words of deleted or blanked posts off this machine's disk at once."""
    folder = index_folder(workspace, dataset)
    if folder.exists():
        with FileLock(f"{folder}+lock"):
            shutil.rmtree(folder, ignore_errors=True)


def restart(connection: Connection, grouping: Grouping) -> Grouping:
    for table in (story_posts, stories, queue, checkpoints):
        connection.execute(table.delete().where(table.c.grouping_key == grouping.key))
    return change(connection, grouping, **_nothing_grouped())


def enqueue(connection: Connection, grouping: Grouping) -> Grouping:
    """Queue the posts that have arrived since the last time."""
    revision = dataset_revision(connection, grouping.dataset)
    if revision == grouping.revision:
        return grouping
    published, seen = posts.c.published_at, posts.c.first_seen_at
    at = sa.case((is_credible(published, seen), published), else_=seen)
    # A poller finds every post a little late. Taking those as they come keeps them from being so.
    fresh = (feeds.c.state != FeedState.IMPORTED.value) & (at > seen - DAY)
    arrived = (
        sa.select(sa.literal(grouping.key), sa.case((fresh, seen), else_=at), at, posts.c.key)
        # "+ 0" keeps the planner on the primary key, instead of reading the whole dataset.
        .join_from(posts, feeds, posts.c.feed_key + 0 == feeds.c.key)
        .where(feeds.c.dataset == grouping.dataset, posts.c.key > grouping.cursor, IS_STORED)
    )
    connection.execute(queue.insert().from_select(list(queue.c), arrived))
    last = sa.select(sa.func.max(queue.c.post_key)).where(queue.c.grouping_key == grouping.key)
    cursor = max(grouping.cursor, connection.scalar(last) or 0)
    return change(connection, grouping, revision=revision, cursor=cursor)


def queued(connection: Connection, grouping: Grouping, before_turn: int | None = None) -> int:
    query = sa.select(sa.func.count()).where(queue.c.grouping_key == grouping.key)
    if before_turn is not None:
        query = query.where(queue.c.turn < before_turn)
    return connection.scalar(query) or 0


def _nothing_grouped() -> dict[str, Any]:
    counters = {"revision": -1, "cursor": 0, "position": 0, "last_turn": None, "last_at": None}
    return {**counters, "index_token": uuid.uuid4().hex}
