"""Brings a dataset's stories up to date, in batches that each commit whole with the pool."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories import regrouping
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.stream import StreamPost, place
from warehouse.cycle_collector import collector_paused
from warehouse.database import Connection, Database
from warehouse.datasets import dataset_revision
from warehouse.stories import groupings, vectors
from warehouse.stories.addresses import renumber
from warehouse.stories.groupings import QUEUE_ORDER, TEXT_START, Grouping
from warehouse.stories.settling import settle_stories
from warehouse.stories.trees import StoredTrees, store_trees
from warehouse.tables.posts import posts
from warehouse.tables.stories import checkpoints, queue

if TYPE_CHECKING:
    from nextpoll.stories.embedding import Encoder

BATCH_POSTS = 20_000
# Embedding takes far longer than grouping, and a kill should lose only seconds of it.
_EMBEDDED_BATCH_POSTS = 5_000
_POST_FIELDS = len(StreamPost._fields)


@dataclass(frozen=True)
class Grouped:
    """What a run did: how many posts it grouped, with which settings, and how many it embedded."""

    posts: int
    settings: GroupingSettings
    embedded: int


def update_stories(
    database: Database,
    dataset: str,
    settings: StorySettings,
    choices: Mapping[str, Any] | None = None,
    *,
    rebuild: bool = False,
    say: Callable[[str], None] = lambda _: None,
    batch_posts: int = BATCH_POSTS,
    load_model: Callable[[str], "Encoder"] | None = None,
) -> Grouped:
    """Group the dataset's new posts. ``choices`` override ``settings`` until it is rebuilt.

    The semantic method needs ``load_model``. If that fails, the stories stay as they are.
    """
    with database.read() as connection:
        choices = _earlier_choices(connection, dataset, rebuild) | dict(choices or {})
    chosen, encoder = regrouping.chosen_settings(settings, choices), None
    if chosen.method == "semantic":
        assert load_model is not None
        encoder, batch_posts = load_model(chosen.model), min(batch_posts, _EMBEDDED_BATCH_POSTS)
    recipe = regrouping.recipe(chosen, encoder.fingerprint if encoder else None)
    with database.write() as connection:
        grouping = _choose(connection, dataset, recipe, json.dumps(choices), rebuild, say)
        grouping = _enqueue(connection, grouping, settings.regroup_limit, say)
        total = grouping.position + groupings.queued(connection, grouping)
        regrouping.check_size(chosen, dataset, total)
    run = _Run(database, grouping, chosen, encoder)
    while run.group_batch(batch_posts):
        position = run.grouping.position
        say(f"Grouped {position:,} of {max(total, position):,} posts.")
    settle_stories(database, dataset)
    return Grouped(run.posts, chosen, run.embedded)


@dataclass
class _Run:
    """One run's place: the last ``grouping`` that it stored, and that one's pool in ``grouper``."""

    database: Database
    grouping: Grouping
    settings: GroupingSettings
    encoder: "Encoder | None"
    grouper: Grouper | None = None
    stored_sums: dict[int, bytes] = field(default_factory=dict)
    posts: int = 0
    embedded: int = 0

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
                self.grouping, self.grouper = current, self._restored(connection, current)
            batch = [StreamPost._make(row[:_POST_FIELDS]) for row in rows]
            keys = [row.post_key for row in rows]
            embeddings = self.encoder and vectors.PostVectors(connection, self.encoder, keys)
            earlier = StoredTrees(connection, current.key)
            placed = place(self.grouper, batch, earlier, embeddings.of if embeddings else None)
        pool, sums = self.grouper.checkpoint(), self.grouper.sums()
        with self.database.write() as connection:
            is_first = groupings.find_grouping(connection, dataset, lock=True) == current
            if embeddings:
                embeddings.store(connection, current)
                self.embedded += len(embeddings.new)
            if is_first:
                drained = store_trees(connection, current, batch, keys, placed)
                vectors.store_centroids(connection, current, self.stored_sums, sums)
                advanced = _advance(connection, current, rows, pool)
                self.grouping, self.stored_sums = renumber(connection, advanced, drained), sums
                self.posts += len(batch)
        return True

    def _restored(self, connection: Connection, grouping: Grouping) -> Grouper:
        width = self.encoder.width if self.encoder else 0
        grouper = Grouper(self.settings, _checkpoint(connection, grouping), width)
        if self.encoder:
            self.stored_sums = vectors.read_centroids(connection, grouping)
            surviving = partial(vectors.surviving_vectors, connection, grouping, self.encoder)
            grouper.restore_sums(self.stored_sums, surviving)
        return grouper


def _earlier_choices(connection: Connection, dataset: str, rebuild: bool) -> dict[str, Any]:
    grouping = groupings.find_grouping(connection, dataset)
    if not dataset_revision(connection, dataset):
        raise NextpollError(
            f"The dataset {dataset!r} has no posts. Add some with 'nextpoll import', "
            "'nextpoll collect' or 'nextpoll poll', or choose another with --name."
        )
    return dict(json.loads(grouping.choices)) if grouping and not rebuild else {}


def _choose(
    connection: Connection,
    dataset: str,
    recipe: str,
    choices: str,
    rebuild: bool,
    say: Callable[[str], None],
) -> Grouping:
    """Store how the dataset is grouped, and drop trees that were made in another way."""
    grouping = groupings.open_grouping(connection, dataset)
    if recipe != grouping.settings and grouping.position and not rebuild:
        say("The settings have changed, so all posts are grouped again.")
    if rebuild or recipe != grouping.settings or groupings.has_lost_its_posts(connection, grouping):
        grouping = groupings.restart(connection, grouping)
    if (recipe, choices) != (grouping.settings, grouping.choices):
        grouping = groupings.change(connection, grouping, settings=recipe, choices=choices)
    return grouping


def _enqueue(
    connection: Connection, grouping: Grouping, regroup_limit: int, say: Callable[[str], None]
) -> Grouping:
    """Queue the new posts, or all of them when late ones are worth a new start."""
    now = time.time()
    grouping = groupings.enqueue(connection, grouping, now)
    late = groupings.queued(connection, grouping, grouping.last_turn) if grouping.position else 0
    if regrouping.is_worth_regrouping(grouping.position, late, regroup_limit):
        say(f"Late posts ({late:,}) belong before others, so all posts are grouped again.")
        grouping = groupings.enqueue(connection, groupings.restart(connection, grouping), now)
    return grouping


def _next_batch(connection: Connection, grouping: Grouping, limit: int) -> Sequence[Any]:
    """Each row starts with the fields of a ``StreamPost``, as reading them by name is slow."""
    query = (
        sa.select(posts.c.post_id, queue.c.at, TEXT_START, posts.c.url, posts.c.repost_of)
        .add_columns(posts.c.reply_to, posts.c.feed_key, queue.c.turn, queue.c.post_key)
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
