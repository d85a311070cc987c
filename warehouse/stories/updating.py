"""Brings a dataset's stories up to date, in batches that each commit whole with the pool."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories import regrouping
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.stream import StreamPost, place
from warehouse.database import Connection, Database
from warehouse.datasets import dataset_revision
from warehouse.stories import groupings
from warehouse.stories.cycle_collector import collector_paused
from warehouse.stories.groupings import QUEUE_ORDER, TEXT_START, Grouping
from warehouse.stories.trees import StoredTrees, store_trees
from warehouse.tables.posts import posts
from warehouse.tables.stories import checkpoints, queue

BATCH_POSTS = 20_000
_stream_fields = attrgetter(*StreamPost._fields)


@dataclass(frozen=True)
class Grouped:
    """What a run did: the number of posts that it grouped, and with which settings."""

    posts: int
    settings: GroupingSettings


def update_stories(
    database: Database,
    dataset: str,
    settings: StorySettings,
    choices: Mapping[str, Any] | None = None,
    *,
    rebuild: bool = False,
    say: Callable[[str], None] = lambda _: None,
    batch_posts: int = BATCH_POSTS,
) -> Grouped:
    """Group the dataset's new posts. ``choices`` override ``settings`` until it is rebuilt."""
    with database.write() as connection:
        grouping, chosen = _prepare(connection, dataset, settings, choices or {}, rebuild, say)
        total = grouping.position + groupings.queued(connection, grouping)
        regrouping.check_size(chosen, dataset, total)
    run = _Run(database, grouping, chosen)
    while run.group_batch(batch_posts):
        position = run.grouping.position
        say(f"Grouped {position:,} of {max(total, position):,} posts.")
    return Grouped(run.posts, chosen)


@dataclass
class _Run:
    """One run's place: the last ``grouping`` that it stored, and that one's pool in ``grouper``."""

    database: Database
    grouping: Grouping
    settings: GroupingSettings
    grouper: Grouper | None = None
    posts: int = 0

    @collector_paused()
    def group_batch(self, limit: int) -> bool:
        """Group one batch, or return False if none is left. Only storing it takes the lock."""
        dataset = self.grouping.dataset
        with self.database.read() as connection:
            current = groupings.require_grouping(connection, dataset)
            if current.settings != self.grouping.settings:
                return False  # A run with other settings has taken over.
            if not (rows := _next_batch(connection, current, limit)):
                return False
            if self.grouper is None or current != self.grouping:  # Another run has been at work.
                self.grouping = current
                self.grouper = Grouper(self.settings, _checkpoint(connection, current))
            batch = [StreamPost._make(_stream_fields(row)) for row in rows]
            placed = place(self.grouper, batch, StoredTrees(connection, current.key))
        pool = self.grouper.checkpoint()
        with self.database.write() as connection:
            if groupings.find_grouping(connection, dataset, lock=True) == current:
                store_trees(connection, current.key, batch, [row.post_key for row in rows], placed)
                self.grouping = _advance(connection, current, rows, pool)
                self.posts += len(batch)
        return True


def _prepare(
    connection: Connection,
    dataset: str,
    settings: StorySettings,
    choices: Mapping[str, Any],
    rebuild: bool,
    say: Callable[[str], None],
) -> tuple[Grouping, GroupingSettings]:
    """Queue the new posts, or all of them when the trees have to be made again."""
    if not dataset_revision(connection, dataset):
        raise NextpollError(
            f"The dataset {dataset!r} has no posts. Add some with 'nextpoll import', "
            "'nextpoll collect' or 'nextpoll poll', or choose another with --name."
        )
    grouping = groupings.open_grouping(connection, dataset)
    choices = {**({} if rebuild else json.loads(grouping.choices)), **choices}
    chosen = regrouping.chosen_settings(settings, choices)
    described = regrouping.recipe(chosen)
    if rebuild or described != grouping.settings:
        if grouping.position and not rebuild:
            say("The settings have changed, so all posts are grouped again.")
        grouping = groupings.restart(connection, grouping)
    if (described, json.dumps(choices)) != (grouping.settings, grouping.choices):
        grouping = groupings.change(
            connection, grouping, settings=described, choices=json.dumps(choices)
        )
    grouping = groupings.enqueue(connection, grouping)
    late = groupings.queued(connection, grouping, grouping.last_turn) if grouping.position else 0
    if regrouping.is_worth_regrouping(grouping.position, late, settings.regroup_limit):
        say(f"Late posts ({late:,}) belong before others, so all posts are grouped again.")
        grouping = groupings.enqueue(connection, groupings.restart(connection, grouping))
    return grouping, chosen


def _next_batch(connection: Connection, grouping: Grouping, limit: int) -> Sequence[Any]:
    query = (
        sa.select(*QUEUE_ORDER, TEXT_START, posts.c.post_id, posts.c.url)
        .add_columns(posts.c.repost_of, posts.c.reply_to, posts.c.feed_key)
        .join_from(queue, posts, posts.c.key == queue.c.post_key)
        .where(queue.c.grouping_key == grouping.key)
        .order_by(*QUEUE_ORDER)
        .limit(limit)
    )
    return connection.execute(query).all()


def _checkpoint(connection: Connection, grouping: Grouping) -> bytes | None:
    query = sa.select(checkpoints.c.pool).where(checkpoints.c.grouping_key == grouping.key)
    pool: bytes | None = connection.scalar(query)
    return pool


def _advance(
    connection: Connection, grouping: Grouping, rows: Sequence[Any], pool: bytes
) -> Grouping:
    turn = rows[-1].turn
    taken = sa.tuple_(*QUEUE_ORDER) <= sa.tuple_(turn, rows[-1].at, rows[-1].post_key)
    connection.execute(queue.delete().where(queue.c.grouping_key == grouping.key, taken))
    connection.execute(checkpoints.delete().where(checkpoints.c.grouping_key == grouping.key))
    connection.execute(checkpoints.insert().values(grouping_key=grouping.key, pool=pool))
    last_at = max(row.at for row in rows)
    if grouping.last_turn is not None and grouping.last_at is not None:
        turn, last_at = max(turn, grouping.last_turn), max(last_at, grouping.last_at)
    position = grouping.position + len(rows)
    return groupings.change(
        connection, grouping, position=position, last_turn=turn, last_at=last_at
    )
