"""Keeps the daily totals of polling, and the errors of each feed."""

from collections.abc import Iterable, Mapping
from functools import cache

import sqlalchemy as sa

from nextpoll.monitor.savings import DayTotals
from nextpoll.times import DAY
from warehouse.database import Connection, insert, record_from
from warehouse.tables.monitor import poll_errors, poll_totals
from warehouse.tables.posts import feeds

_SUMS = ("requests", "failed", "new_posts", "timed_posts", "delay_seconds")
_LONGEST_ERROR = 500


def add_totals(connection: Connection, dataset: str, days: Iterable[DayTotals]) -> None:
    if rows := [{"dataset": dataset, **vars(day)} for day in days]:
        connection.execute(_addition(), rows)


def note_sizes(
    connection: Connection, dataset: str, sizes: Mapping[str, tuple[int, int]], now: int
) -> None:
    """Note that a poller is watching so many feeds, the first number, on each platform."""
    days = (DayTotals(name, now // DAY * DAY, now, now, size[0]) for name, size in sizes.items())
    add_totals(connection, dataset, days)


@cache
def _addition() -> sa.TextClause:
    """Give the statement as text, since SQLAlchemy compiles an upsert anew for every batch."""
    names = [column.name for column in poll_totals.c]
    bounds = (("feeds", ">"), ("first_at", "<"), ("last_at", ">"))
    changes = [f"{name} = poll_totals.{name} + excluded.{name}" for name in _SUMS] + [
        f"{name} = CASE WHEN excluded.{name} {beyond} poll_totals.{name} "
        f"THEN excluded.{name} ELSE poll_totals.{name} END"
        for name, beyond in bounds
    ]
    return sa.text(
        f"INSERT INTO poll_totals ({', '.join(names)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT (dataset, platform, day_at) DO UPDATE SET {', '.join(changes)}"
    )


def read_totals(connection: Connection, dataset: str) -> list[DayTotals]:
    query = sa.select(poll_totals).filter_by(dataset=dataset).order_by(poll_totals.c.day_at)
    return [record_from(DayTotals, row) for row in connection.execute(query)]


def note_error(connection: Connection, feed_key: int, error: str, now: int) -> None:
    connection.execute(
        insert(connection, poll_errors)
        .values(feed_key=feed_key, error=error[:_LONGEST_ERROR], times=1, last_at=now)
        .on_conflict_do_update(
            index_elements=poll_errors.primary_key,
            set_={"times": poll_errors.c.times + 1, "last_at": now},
        )
    )


def forget_errors(connection: Connection, dataset: str, before: int) -> None:
    ours = sa.exists().where(feeds.c.key == poll_errors.c.feed_key, feeds.c.dataset == dataset)
    connection.execute(poll_errors.delete().where(poll_errors.c.last_at < before, ours))
