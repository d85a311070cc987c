"""How far a dataset is grouped, and the queue of its posts that are not."""

import uuid
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.posts import FeedState
from nextpoll.times import DAY, MINUTE
from warehouse.database import Connection, insert
from warehouse.datasets import dataset_revision
from warehouse.post_queries import POST_TEXT, POST_TIME, select_posts
from warehouse.tables.feeds import articles
from warehouse.tables.posts import datasets, feeds, posts
from warehouse.tables.stories import (
    centroids,
    checkpoints,
    former_members,
    groupings,
    queue,
    stories,
    story_posts,
)

QUEUE_ORDER = (queue.c.turn, queue.c.at, queue.c.post_key)
# The posts that come first in this order are an even sample of their story.
SAMPLE_ORDER = (story_posts.c.sample_rank.desc(), story_posts.c.position.desc())
TEXT_START = sa.func.substr(POST_TEXT, 1, 2000).label("text")
GROUPED_POSTS = story_posts.join(posts, posts.c.key == story_posts.c.post_key)
ITS_STORY = sa.and_(
    stories.c.grouping_key == story_posts.c.grouping_key,
    stories.c.story_id == story_posts.c.story_id,
)

_ARTICLE_WAIT_SECONDS = 5 * MINUTE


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
    id_base: int
    awaits_addresses: bool


def find_grouping(connection: Connection, dataset: str, *, lock: bool = False) -> Grouping | None:
    query = sa.select(groupings).where(groupings.c.dataset == dataset)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return Grouping(**row._mapping) if row else None


def require_grouping(connection: Connection, dataset: str, *, lock: bool = False) -> Grouping:
    if grouping := find_grouping(connection, dataset, lock=lock):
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


def holds_post(grouping: Grouping) -> sa.ColumnElement[bool]:
    """Give the condition that joins ``story_posts`` to ``posts``, by the index on their ids."""
    return sa.and_(
        story_posts.c.post_id == posts.c.post_id,
        story_posts.c.grouping_key + 0 == grouping.key,
        story_posts.c.post_key + 0 == posts.c.key,
    )


def command_for(dataset: str, command: str = "stories") -> str:
    """Write a command for a hint, with the name that it needs."""
    return f"nextpoll {command}" + (f" --name {dataset}" if dataset != DEFAULT_NAME else "")


def grouped_datasets(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(groupings.c.dataset).order_by(groupings.c.dataset)))


def datasets_behind(connection: Connection, now: float) -> dict[str, str]:
    """Find the grouped datasets whose posts have changed, or whose last run was cut short.

    Each has a text that changes whenever its posts or its stories do, or a post's wait is over.
    """
    waiting = sa.exists().where(queue.c.grouping_key == groupings.c.key)
    unsettled = stories.c.grouping_key == groupings.c.key, stories.c.unsettled.is_not(None)
    is_behind = (datasets.c.revision != groupings.c.revision) | groupings.c.awaits_addresses
    query = (
        sa.select(groupings.c.dataset, datasets.c.revision, groupings.c.version, groupings.c.cursor)
        .join_from(groupings, datasets)
        .where(is_behind | waiting | sa.exists().where(*unsettled))
    )
    return {
        name: f"{revision}.{version}.{_first_held(connection, name, cursor, now) or 0}"
        for name, revision, version, cursor in connection.execute(query).all()
    }


def has_ungrouped_posts(connection: Connection, grouping: Grouping) -> bool:
    waiting = sa.exists().where(queue.c.grouping_key == grouping.key)
    has_changed = dataset_revision(connection, grouping.dataset) != grouping.revision
    return bool(
        connection.scalar(sa.select(waiting))
        or (has_changed and connection.scalar(_arrived(grouping, posts.c.key).limit(1)))
    )


def note_members(connection: Connection, grouping_key: int, *where: Any) -> None:
    """Note posts under the address of the story that they are about to leave."""
    post, story = story_posts.c, stories.c
    members = (
        sa.select(post.grouping_key, story.address, post.post_key)
        .join_from(story_posts, stories, ITS_STORY)
        .where(post.grouping_key == grouping_key, *where)
    )
    noted = insert(connection, former_members).from_select(list(former_members.c), members)
    connection.execute(noted.on_conflict_do_nothing())


def restart(connection: Connection, grouping: Grouping) -> Grouping:
    """Drop the trees. Addresses, corrections and embeddings stay for the next ones."""
    if not grouping.awaits_addresses:
        ours = former_members.c.grouping_key == grouping.key
        living = sa.select(stories.c.address).where(stories.c.grouping_key == grouping.key)
        connection.execute(
            former_members.delete().where(ours, former_members.c.address.in_(living))
        )
        note_members(connection, grouping.key)
    for table in (story_posts, stories, queue, checkpoints, centroids):
        connection.execute(table.delete().where(table.c.grouping_key == grouping.key))
    id_base = grouping.id_base + grouping.position
    return change(
        connection, grouping, id_base=id_base, awaits_addresses=id_base > 0, **_nothing_grouped()
    )


def has_lost_its_posts(connection: Connection, grouping: Grouping) -> bool:
    """Tell whether the trees are those of the built-in sample, which real posts have replaced."""
    first = story_posts.c.grouping_key == grouping.key, story_posts.c.position == 1
    query = sa.select(posts.c.key).select_from(GROUPED_POSTS).where(*first)
    return grouping.position > 0 and connection.scalar(query) is None


def enqueue(connection: Connection, grouping: Grouping, now: float) -> Grouping:
    """Queue the posts that have arrived since the last time, up to one whose article is due."""
    revision = dataset_revision(connection, grouping.dataset)
    if revision == grouping.revision:
        return grouping
    at, seen = POST_TIME, posts.c.first_seen_at
    # A poller finds every post a little late. Taking those as they come keeps them from being so.
    fresh = (feeds.c.state != FeedState.IMPORTED.value) & (at > seen - DAY)
    turn = sa.case((fresh, seen), else_=at)
    arrived = _arrived(grouping, sa.literal(grouping.key), turn, at, posts.c.key)
    # A regrouping waits for nothing, as addresses are handed on by where all their posts are.
    if not grouping.awaits_addresses and (
        held := _first_held(connection, grouping.dataset, grouping.cursor, now)
    ):
        arrived, revision = arrived.where(posts.c.key < held), grouping.revision
    connection.execute(queue.insert().from_select(list(queue.c), arrived))
    last = sa.select(sa.func.max(queue.c.post_key)).where(queue.c.grouping_key == grouping.key)
    cursor = max(grouping.cursor, connection.scalar(last) or 0)
    if (revision, cursor) == (grouping.revision, grouping.cursor):
        return grouping
    return change(connection, grouping, revision=revision, cursor=cursor)


def _arrived(grouping: Grouping, *columns: Any) -> sa.Select[Any]:
    return select_posts(grouping.dataset, *columns).where(posts.c.key > grouping.cursor)


def _first_held(connection: Connection, dataset: str, cursor: int, now: float) -> int | None:
    """Find the first new post whose article is about to be fetched. It is grouped with that."""
    query = (
        sa.select(sa.func.min(articles.c.post_key))
        .join(posts)
        .where(articles.c.dataset == dataset, articles.c.state == "waiting")
        .where(articles.c.post_key > cursor, articles.c.tried_at.is_(None))
        .where(posts.c.first_seen_at.between(int(now) - _ARTICLE_WAIT_SECONDS, int(now)))
    )
    held: int | None = connection.scalar(query)
    return held


def queued(connection: Connection, grouping: Grouping, before_turn: int | None = None) -> int:
    query = sa.select(sa.func.count()).where(queue.c.grouping_key == grouping.key)
    if before_turn is not None:
        query = query.where(queue.c.turn < before_turn)
    return connection.scalar(query) or 0


def _nothing_grouped() -> dict[str, Any]:
    counters = {"revision": -1, "cursor": 0, "position": 0, "last_turn": None, "last_at": None}
    return {**counters, "index_token": uuid.uuid4().hex}
