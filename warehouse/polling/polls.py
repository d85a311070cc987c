"""What a poll reads and writes besides the schedule: known posts, memories, logs and budgets."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.monitor.savings import DayTotals
from nextpoll.polling.schedule import Schedule
from nextpoll.polling.ways import Way
from nextpoll.posts import Post
from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.memory import Memory
from nextpoll.times import DAY
from warehouse.database import Connection, insert_rows, record_from, upsert
from warehouse.monitor.totals import add_totals, forget_errors
from warehouse.tables.imports import IS_STORED
from warehouse.tables.polling import gaps, policy_memories, poll_budgets, poll_log
from warehouse.tables.posts import posts

_MEMORY_FIELDS = [field.name for field in fields(Memory)]
_memory_values = attrgetter(*_MEMORY_FIELDS)
_without_feed = attrgetter(
    "platform", "polled_at", "outcome", "new_posts", "timed_posts", "delay_seconds"
)


class PollOutcome(StrEnum):
    POLLED = "polled"
    PAGED = "paged"  # A further request of the same poll.
    FAILED = "failed"
    PUSHED = "pushed"  # No request of ours.
    PROBED = "probed"  # A request about many feeds, which is logged under one of them.
    DELIVERED = "delivered"  # Posts that came with a probe or a stream, and cost nothing more.


NO_REQUEST = (PollOutcome.PUSHED.value, PollOutcome.DELIVERED.value)


class LogEntry(NamedTuple):
    feed_key: int
    dataset: str
    platform: str
    polled_at: int
    outcome: str
    new_posts: int = 0
    timed_posts: int = 0
    delay_seconds: int = 0
    way: str = Way.POLLED.value

    @classmethod
    def of(
        cls,
        schedule: Schedule,
        now: int,
        outcome: PollOutcome,
        new: Sequence[Post] = (),
        way: Way | None = None,
    ) -> "LogEntry":
        delays = schedule.delays_of((post.published_at for post in new), now) if new else ()
        feed = (schedule.feed_key, schedule.dataset, schedule.platform)
        is_pushed = schedule.pushed_until > now or outcome is PollOutcome.PUSHED
        way = way or (Way.PUSHED if is_pushed else Way.POLLED)
        return cls(*feed, now, outcome.value, len(new), len(delays), sum(delays), way.value)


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
    """Log requests of one dataset, and add them to its daily totals."""
    if logged := list(entries):
        insert_rows(connection, poll_log, LogEntry._fields, logged)
        add_totals(connection, logged[0].dataset, _summed(logged))


def _summed(entries: Iterable[LogEntry]) -> Iterator[DayTotals]:
    # The entries of a batch are mostly alike but for their feed, and are counted at once.
    days: dict[tuple[str, int], DayTotals] = {}
    alike = Counter(map(_without_feed, entries))
    for (platform, at, outcome, new, timed, delay), count in alike.items():
        day_at = at // DAY * DAY
        if not (day := days.get((platform, day_at))):
            day = days[platform, day_at] = DayTotals(platform, day_at, at, at)
        day.first_at, day.last_at = min(day.first_at, at), max(day.last_at, at)
        day.requests += count * (outcome not in NO_REQUEST)
        day.failed += count * (outcome == PollOutcome.FAILED)
        day.new_posts += count * new
        day.timed_posts += count * timed
        day.delay_seconds += count * delay
    return iter(days.values())


def forget_polls(connection: Connection, dataset: str, before: int) -> None:
    connection.execute(
        poll_log.delete().filter_by(dataset=dataset).where(poll_log.c.polled_at < before)
    )
    forget_errors(connection, dataset, before)


def record_gap(
    connection: Connection, feed_key: int, start: int, end: int, now: int, reason: str
) -> None:
    span = {"start_at": start, "end_at": end}
    connection.execute(
        gaps.insert().values(feed_key=feed_key, recorded_at=now, reason=reason, **span)
    )


def last_day_by(
    connection: Connection, dataset: str, column: sa.Column[str], now: int
) -> dict[str, dict[str, int]]:
    """Sum up the log's last 24 hours for each value of a column. Any other value gives zeros."""
    log = poll_log.c
    sums: dict[str, sa.ColumnElement[int]] = {
        "requests": sa.func.count().filter(log.outcome.not_in(NO_REQUEST)),
        "failed": sa.func.count().filter(log.outcome == PollOutcome.FAILED.value),
        "new_posts": sa.func.sum(log.new_posts),
        "timed_posts": sa.func.sum(log.timed_posts),
        "total_delay_seconds": sa.func.sum(log.delay_seconds),
    }
    query = (
        sa.select(column, *(each.label(name) for name, each in sums.items()))
        .where(log.dataset == dataset)
        .where(log.polled_at.between(now - DAY + 1, now + CLOCK_SLACK_SECONDS))
        .group_by(column)
    )
    logged: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(sums, 0))
    for value, *totals in connection.execute(query):
        logged[value] = dict(zip(sums, map(int, totals), strict=True))
    return logged


def load_budgets(connection: Connection, dataset: str) -> dict[str, Budget]:
    query = sa.select(poll_budgets).filter_by(dataset=dataset)
    return {row.platform: record_from(Budget, row) for row in connection.execute(query)}


def save_budget(connection: Connection, dataset: str, platform: str, budget: Budget) -> None:
    upsert(connection, poll_budgets, [{"dataset": dataset, "platform": platform, **asdict(budget)}])
