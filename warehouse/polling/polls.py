"""What a poll reads and writes besides the schedule: known posts, memories, logs and budgets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.polling.schedule import Schedule
from nextpoll.posts import Post
from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.memory import Memory
from warehouse.database import Connection, insert_rows, record_from, upsert
from warehouse.tables.imports import IS_STORED
from warehouse.tables.polling import gaps, policy_memories, poll_budgets, poll_log
from warehouse.tables.posts import posts

_MEMORY_FIELDS = [field.name for field in fields(Memory)]
_memory_values = attrgetter(*_MEMORY_FIELDS)


class PollOutcome(StrEnum):
    POLLED = "polled"
    PAGED = "paged"  # A further request of the same poll.
    FAILED = "failed"
    PUSHED = "pushed"  # No request of ours.


class LogEntry(NamedTuple):
    feed_key: int
    dataset: str
    platform: str
    polled_at: int
    outcome: str
    new_posts: int = 0
    timed_posts: int = 0
    delay_seconds: int = 0

    @classmethod
    def of(
        cls, schedule: Schedule, now: int, outcome: PollOutcome, new: Sequence[Post] = ()
    ) -> "LogEntry":
        delays = schedule.delays_of((post.published_at for post in new), now) if new else ()
        feed = (schedule.feed_key, schedule.dataset, schedule.platform)
        return cls(*feed, now, outcome.value, len(new), len(delays), sum(delays))


def post_counts(connection: Connection, feed_keys: Collection[int]) -> dict[int, int]:
    query = (
        sa.select(posts.c.feed_key, sa.func.count())
        .where(posts.c.feed_key.in_(feed_keys), IS_STORED)
        .group_by(posts.c.feed_key)
    )
    counted = connection.execute(query).all() if feed_keys else ()
    return dict.fromkeys(feed_keys, 0) | dict(counted)


def post_times(connection: Connection, feed_key: int) -> list[tuple[int | None, int]]:
    """Return each post's stated time, and when it was first seen, in the order of arrival."""
    query = sa.select(posts.c.published_at, posts.c.first_seen_at).filter_by(feed_key=feed_key)
    return [
        (stated, seen)
        for stated, seen in connection.execute(query.where(IS_STORED).order_by(posts.c.key))
    ]


def load_memories(connection: Connection, feed_keys: Collection[int]) -> dict[int, Memory]:
    columns = policy_memories.c["feed_key", *_MEMORY_FIELDS]
    query = sa.select(*columns).where(policy_memories.c.feed_key.in_(feed_keys))
    return {key: Memory(*values) for key, *values in connection.execute(query).all()}


def save_memories(connection: Connection, memories: Mapping[int, Memory]) -> None:
    rows = [(key, *_memory_values(memory)) for key, memory in memories.items()]
    insert_rows(connection, policy_memories, ("feed_key", *_MEMORY_FIELDS), rows, replace=True)


def log_polls(connection: Connection, entries: Iterable[LogEntry]) -> None:
    insert_rows(connection, poll_log, LogEntry._fields, list(entries))


def forget_polls(connection: Connection, dataset: str, before: int) -> None:
    connection.execute(
        poll_log.delete().filter_by(dataset=dataset).where(poll_log.c.polled_at < before)
    )


def record_gap(
    connection: Connection, feed_key: int, start: int, end: int, now: int, reason: str
) -> None:
    span = {"start_at": start, "end_at": end}
    connection.execute(
        gaps.insert().values(feed_key=feed_key, recorded_at=now, reason=reason, **span)
    )


def load_budgets(connection: Connection, dataset: str) -> dict[str, Budget]:
    query = sa.select(poll_budgets).filter_by(dataset=dataset)
    return {row.platform: record_from(Budget, row) for row in connection.execute(query)}


def save_budget(connection: Connection, dataset: str, platform: str, budget: Budget) -> None:
    upsert(connection, poll_budgets, [{"dataset": dataset, "platform": platform, **asdict(budget)}])
