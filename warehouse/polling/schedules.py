"""Which feeds are due, who is polling them, and what is kept of each between polls."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from nextpoll.polling.schedule import Schedule
from nextpoll.posts import FeedState
from nextpoll.times import DAY, MINUTE, WEEK
from warehouse.database import Connection, insert, insert_rows
from warehouse.feeds.web import WEB
from warehouse.holders import is_dead
from warehouse.tables.polling import pollers, schedules, server_holds
from warehouse.tables.posts import feeds

# Locked for too long, or out of reach: it may work later.
UnavailableError = sa.exc.OperationalError

# Suspended and protected accounts are still asked, rarely, since they may return.
POLLED_STATES = (FeedState.ACTIVE.value, FeedState.SUSPENDED.value, FeedState.PROTECTED.value)
SILENT_POLLER_SECONDS = 5 * MINUTE

_FIELDS = tuple(field.name for field in fields(Schedule))
_values = attrgetter(*_FIELDS)


@dataclass(slots=True)
class Watched:
    feed_id: str
    source: str
    base_url: str | None
    title: str | None
    state: str
    schedule: Schedule


def enrol(connection: Connection, dataset: str, now: int, server_of: Callable[[str], str]) -> None:
    """Make new and resumed feeds due, and take paused and gone ones off the schedule."""
    polled = (feeds.c.dataset == dataset) & feeds.c.state.in_(POLLED_STATES)
    query = (
        sa.select(feeds.c.key, feeds.c.platform, feeds.c.source, feeds.c.base_url)
        .outerjoin_from(feeds, schedules)
        .where(polled, feeds.c.source.is_not(None), schedules.c.feed_key.is_(None))
    )
    rows = []
    for key, platform, source, base_url in connection.execute(query):
        server = server_of(source if platform == WEB else base_url or "") or platform
        rows.append(_values(Schedule(key, dataset, platform, server, now)))
    insert_rows(connection, schedules, _FIELDS, rows)

    ours = schedules.update().where(schedules.c.dataset == dataset)
    is_polled = sa.exists().where(feeds.c.key == schedules.c.feed_key, polled)
    due = schedules.c.next_poll_at
    connection.execute(ours.where(due.is_not(None), ~is_polled).values(next_poll_at=None))
    resumed = {"next_poll_at": _not_while_held(now), "reason": "it was resumed"}
    connection.execute(ours.where(due.is_(None), is_polled).values(resumed))


def make_all_due(connection: Connection, dataset: str, now: int) -> None:
    """Except where a server has asked us to wait."""
    later = (schedules.c.dataset == dataset) & (schedules.c.next_poll_at > now)
    connection.execute(schedules.update().where(later).values(next_poll_at=_not_while_held(now)))
    connection.execute(server_holds.delete().where(~server_holds.c.firm))


def _not_while_held(now: int) -> sa.ColumnElement[int]:
    return sa.case((schedules.c.held_until > now, schedules.c.held_until), else_=now)


def platform_sizes(connection: Connection, dataset: str) -> dict[str, tuple[int, int]]:
    """For each platform, how many feeds are on the schedule, and on how many servers."""
    query = (
        sa.select(
            schedules.c.platform, sa.func.count(), sa.func.count(schedules.c.server.distinct())
        )
        .where(schedules.c.dataset == dataset, schedules.c.next_poll_at.is_not(None))
        .group_by(schedules.c.platform)
    )
    return {platform: (count, servers) for platform, count, servers in connection.execute(query)}


def claim(
    connection: Connection,
    dataset: str,
    platform: str,
    holder: str,
    due_by: int,
    *,
    limit: int,
    room: Callable[[str], int],
    skip: Collection[str],
) -> list[Watched]:
    """Take due feeds, most urgent first: of each server its ``room``, of ``skip`` none."""
    query = (
        sa.select(schedules.c.feed_key, schedules.c.server)
        .where(schedules.c.dataset == dataset, schedules.c.platform == platform)
        .where(schedules.c.next_poll_at <= due_by, schedules.c.server.not_in(skip))
        .where(schedules.c.holder.is_(None))
        .order_by(*_urgency(platform, due_by))
        .limit(limit)
        .with_for_update(skip_locked=True)
    )
    taken: Counter[str] = Counter()
    keys = []
    for key, server in connection.execute(query).all():
        if taken[server] < room(server):
            taken[server] += 1
            keys.append(key)
    if not keys:
        return []
    connection.execute(
        schedules.update().where(schedules.c.feed_key.in_(keys)).values(holder=holder)
    )
    claimed = load(connection, keys)
    return [claimed[key] for key in keys]


def _urgency(platform: str, now: int) -> list[sa.ColumnElement[Any]]:
    row = schedules.c
    if platform == WEB:  # No quota can run short, and this order comes straight off the index.
        return [row.next_poll_at]
    # Posts that arrive at the rate r have, after the time t, waited r t^2 / 2 in all.
    unseen = sa.cast(now - sa.func.coalesce(row.succeeded_at, row.next_poll_at - DAY), sa.Double)
    waiting = row.weight * row.posts_per_day * unseen * unseen
    starving = sa.case((row.next_poll_at < now - WEEK, row.next_poll_at), else_=now)
    return [starving, waiting.desc(), row.feed_key]


def load(connection: Connection, keys: Collection[int]) -> dict[int, Watched]:
    """Locked until commit. Lock the dataset first if you will also change its feeds or posts."""
    query = (
        sa.select(feeds.c.feed_id, feeds.c.source, feeds.c.base_url, feeds.c.title, feeds.c.state)
        .add_columns(*(schedules.c[name] for name in _FIELDS))
        .join_from(schedules, feeds)
        .where(schedules.c.feed_key.in_(keys))
        .with_for_update(of=schedules)
    )
    found = (Watched(*row[:5], Schedule(*row[5:])) for row in connection.execute(query))  # type: ignore[call-arg]
    return {watched.schedule.feed_key: watched for watched in found}


def save(connection: Connection, changed: Iterable[Schedule]) -> None:
    names = ("changed_key", *_FIELDS[1:])
    if rows := [dict(zip(names, _values(schedule), strict=True)) for schedule in changed]:
        row = schedules.c.feed_key == sa.bindparam("changed_key")
        connection.execute(schedules.update().where(row), rows)


def has_due_feeds(connection: Connection, dataset: str, now: int) -> bool:
    """Whether a poller would find work, counting feeds that it has yet to enrol."""
    due = schedules.c.next_poll_at.is_(None) | (schedules.c.next_poll_at <= now)
    held = sa.select(server_holds.c.server).where(server_holds.c.held_until > now)
    query = (
        sa.select(feeds.c.key)
        .outerjoin_from(feeds, schedules)
        .where(feeds.c.dataset == dataset, feeds.c.state.in_(POLLED_STATES), due)
        .where(sa.func.coalesce(schedules.c.server, "").not_in(held))
    )
    return connection.scalar(query.limit(1)) is not None


def report_alive(connection: Connection, dataset: str, holder: str, now: int) -> None:
    connection.execute(
        insert(connection, pollers)
        .values(holder=holder, dataset=dataset, seen_at=now)
        .on_conflict_do_update(index_elements=["holder", "dataset"], set_={"seen_at": now})
    )


def poller_lives(connection: Connection, dataset: str, now: int) -> dict[str, bool]:
    """The dataset's pollers, and whether each is alive."""
    query = sa.select(pollers.c.holder, pollers.c.seen_at).where(pollers.c.dataset == dataset)
    return {
        holder: now - seen_at < SILENT_POLLER_SECONDS and not is_dead(holder)
        for holder, seen_at in connection.execute(query)
    }


def dismiss(connection: Connection, dataset: str, holder: str) -> None:
    """Free all feeds of a poller that has ended."""
    connection.execute(
        schedules.update().values(holder=None).filter_by(dataset=dataset, holder=holder)
    )
    connection.execute(pollers.delete().filter_by(dataset=dataset, holder=holder))


@dataclass(frozen=True, slots=True)
class Hold:
    """Nothing is sent to a server before ``until``. A ``firm`` one is the server's own wish."""

    until: int
    reason: str
    firm: bool = False


def hold_servers(connection: Connection, holds: Mapping[str, Hold]) -> None:
    for server, hold in holds.items():
        values = {"held_until": hold.until, "reason": hold.reason, "firm": hold.firm}
        connection.execute(
            insert(connection, server_holds)
            .values(server=server, **values)
            .on_conflict_do_update(
                index_elements=["server"], set_=values, where=server_holds.c.held_until < hold.until
            )
        )


def holds_at(connection: Connection, now: int) -> dict[str, Hold]:
    query = sa.select(server_holds).where(server_holds.c.held_until > now)
    return {server: Hold(*rest) for server, *rest in connection.execute(query)}
