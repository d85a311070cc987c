"""Which feeds are due, who is polling them, and what is kept of each between polls."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS, WHOLE_SERVER, Hold, dataset_scope
from nextpoll.polling.outages import ServerRecord
from nextpoll.polling.schedule import Schedule
from nextpoll.polling.urgency import DueFeed
from nextpoll.polling.ways import STREAM_LAPSE_SECONDS
from nextpoll.posts import FeedState
from warehouse.bulk import among
from warehouse.database import Connection, chunks, insert_rows, rows_by_name, update_rows
from warehouse.feeds.web import WEB
from warehouse.servers import holds_at, lift_own_holds
from warehouse.tables.polling import policy_memories, schedules, subscriptions
from warehouse.tables.posts import feeds
from warehouse.tables.watching import probe_groups, streams

# An account that is gone, suspended or protected may return, so it is still asked, rarely. Only a
# web feed can say that it has ended for good.
_ALWAYS_POLLED = (FeedState.ACTIVE.value, FeedState.SUSPENDED.value, FeedState.PROTECTED.value)
IS_POLLED = feeds.c.state.in_(_ALWAYS_POLLED) | (
    (feeds.c.state == FeedState.GONE.value) & (feeds.c.platform != WEB)
)

_FIELDS = tuple(field.name for field in fields(Schedule))
_values = attrgetter(*_FIELDS)


@dataclass(slots=True)
class Watched:
    """A feed on the schedule."""

    feed_id: str
    source: str
    base_url: str | None
    title: str | None
    state: str
    notes: str | None
    reading: str | None
    selector: str | None
    secrets: str | None
    schedule: Schedule

    @property
    def is_polled(self) -> bool:
        is_account = self.schedule.platform != WEB
        return self.state in _ALWAYS_POLLED or (self.state == FeedState.GONE and is_account)


_FEED_FIELDS = tuple(field.name for field in fields(Watched))[:-1]
# The columns are chosen by the fields' names, so that the values of a row are in their order.
_WATCHED = (
    sa.select(*feeds.c[_FEED_FIELDS], *schedules.c[_FIELDS])
    .join_from(schedules, feeds)
    .where(schedules.c.feed_key.in_(sa.bindparam("keys", expanding=True)))
    .order_by(schedules.c.feed_key)  # So that two pollers lock them in the same order.
    .with_for_update(of=schedules)
)


def enrol(connection: Connection, dataset: str, now: int, server_of: Callable[[str], str]) -> None:
    """Make new and resumed feeds due, and take paused and gone ones off the schedule."""
    polled = (feeds.c.dataset == dataset) & IS_POLLED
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
    """Make every feed due, except where its server has asked us to wait."""
    later = (schedules.c.dataset == dataset) & (schedules.c.next_poll_at > now)
    connection.execute(schedules.update().where(later).values(next_poll_at=_not_while_held(now)))
    lift_own_holds(connection)


def poll_by(connection: Connection, feed_key: int, time: int, reason: str) -> None:
    poll_all_by(connection, [feed_key], time, reason)


def poll_all_by(connection: Connection, feed_keys: list[int], time: int, reason: str) -> None:
    poll_where(connection, among(connection, schedules.c.feed_key, feed_keys), time, reason)


def poll_where(
    connection: Connection, which: sa.ColumnElement[bool], time: int, reason: str
) -> None:
    """Bring feeds' next polls forward. A poll that is under way may miss the news: one follows."""
    row, feed = schedules.c, schedules.update().where(which)
    connection.execute(feed.where(row.holder.is_not(None)).values(poll_again=reason))
    later = (row.next_poll_at > time) & (row.held_until <= time)
    connection.execute(feed.where(later).values(next_poll_at=time, reason=reason))


def _not_while_held(now: int) -> sa.ColumnElement[int]:
    return sa.case((schedules.c.held_until > now, schedules.c.held_until), else_=now)


def platform_sizes(connection: Connection, dataset: str) -> dict[str, tuple[int, int]]:
    """Count for each platform how many feeds are on the schedule, and on how many servers."""
    query = (
        sa.select(
            schedules.c.platform, sa.func.count(), sa.func.count(schedules.c.server.distinct())
        )
        .where(schedules.c.dataset == dataset, schedules.c.next_poll_at.is_not(None))
        .group_by(schedules.c.platform)
    )
    return {platform: (count, servers) for platform, count, servers in connection.execute(query)}


def due_feeds(
    connection: Connection,
    dataset: str,
    platform: str,
    due_by: int,
    but_servers: Collection[str] = (),
    limit: int | None = None,
) -> list[DueFeed]:
    """Return the due feeds that no poller holds, the longest overdue first."""
    query = (
        sa.select(*schedules.c[DueFeed._fields])
        .where(schedules.c.dataset == dataset, schedules.c.platform == platform)
        .where(schedules.c.next_poll_at <= due_by, schedules.c.server.not_in(but_servers))
        .where(schedules.c.holder.is_(None))
        .order_by(schedules.c.next_poll_at)
        .limit(limit)
    )
    return list(map(DueFeed._make, connection.execute(query).all()))


def claim(connection: Connection, keys: Sequence[int], holder: str, due_by: int) -> list[Watched]:
    """Take those of the feeds that are still due and free, and return them in the order given."""
    is_free = schedules.c.holder.is_(None) & (schedules.c.next_poll_at <= due_by)
    free = {
        key: feed
        for chunk in chunks(keys)
        for key, feed in load(connection, chunk, is_free).items()
    }
    for chunk in chunks(free):
        taken = schedules.update().where(schedules.c.feed_key.in_(chunk))
        connection.execute(taken.values(holder=holder, poll_again=None))
    return [free[key] for key in keys if key in free]


def load(
    connection: Connection, keys: Collection[int], *where: sa.ColumnElement[bool]
) -> dict[int, Watched]:
    """Load and lock feeds. Lock the dataset first if you will also change its feeds or posts."""
    rows = connection.execute(_WATCHED.where(*where), {"keys": list(keys)}).all()
    first = len(_FEED_FIELDS)
    found = (Watched(*row[:first], Schedule(*row[first:])) for row in rows)  # type: ignore[call-arg]
    return {feed.schedule.feed_key: feed for feed in found}


def save(connection: Connection, changed: Iterable[Schedule]) -> None:
    update_rows(connection, schedules, _FIELDS, list(map(_values, changed)))


def server_records(connection: Connection, dataset: str) -> list[ServerRecord]:
    """Return when each server that has ever answered was last polled, and last answered."""
    latest = (
        sa.func.max(column).label(column.name)
        for column in schedules.c["polled_at", "succeeded_at"]
    )
    query = (
        sa.select(schedules.c.server, *latest)
        .where(schedules.c.dataset == dataset, schedules.c.succeeded_at.is_not(None))
        .where(schedules.c.next_poll_at.is_not(None))
        .group_by(schedules.c.server)
    )
    return [ServerRecord(**row) for row in rows_by_name(connection.execute(query))]


def undo_wrong_clock(connection: Connection, dataset: str, now: int) -> None:
    """Make the feeds due that were polled or planned at a time that has not come yet.

    Their policies start again from the stored posts, since their states hold that time too.
    """
    row, ours = schedules.c, schedules.c.dataset == dataset
    reason = "it was last planned while the clock was wrong"
    polled_ahead = sa.select(row.feed_key).where(ours, _polled_ahead(now))
    if connection.scalar(polled_ahead.limit(1)) is not None:
        connection.execute(
            policy_memories.delete().where(policy_memories.c.feed_key.in_(polled_ahead))
        )
        renewed = subscriptions.update().where(subscriptions.c.feed_key.in_(polled_ahead))
        connection.execute(renewed.values(request_at=now))
        # What was left of a Retry-After at the last poll is counted from now.
        held_until = sa.case(
            (row.held_until > row.polled_at, row.held_until - row.polled_at + now), else_=0
        )
        connection.execute(
            schedules.update()
            .where(ours, _polled_ahead(now))
            .values(
                polled_at=now, planned_at=None, reread_at=0, pushed_until=0, held_until=held_until
            )
            .values(succeeded_at=sa.case((row.succeeded_at > now, now), else_=row.succeeded_at))
        )
    statement = schedules.update().where(ours, _is_unplanned(now))
    connection.execute(statement.values(next_poll_at=_not_while_held(now), reason=reason))


def _polled_ahead(now: int) -> sa.ColumnElement[bool]:
    return schedules.c.polled_at > now + CLOCK_SLACK_SECONDS


def _is_unplanned(now: int) -> sa.ColumnElement[bool]:
    """Tell whether a feed waits for a time that neither a poll nor its server chose."""
    row = schedules.c
    beyond = (now + CLOCK_SLACK_SECONDS, sa.func.coalesce(row.planned_at, 0), row.held_until)
    return sa.and_(*(row.next_poll_at > time for time in beyond))


def has_due_feeds(connection: Connection, dataset: str, now: int) -> bool:
    """Tell whether a poller would find work, counting feeds that it has yet to enrol."""
    due = schedules.c.next_poll_at.is_(None) | (schedules.c.next_poll_at <= now)
    held = list(holds_on_polling(connection, dataset, now))
    is_free = sa.func.coalesce(schedules.c.server, "").not_in(held)
    query = (
        sa.select(feeds.c.key)
        .outerjoin_from(feeds, schedules)
        .where(feeds.c.dataset == dataset, IS_POLLED)
        .where((due & is_free) | _polled_ahead(now))
    )
    group = probe_groups.c
    probes = sa.select(group.key).filter_by(dataset=dataset)
    probes = probes.where(group.next_probe_at <= now, group.server.not_in(held))
    lapsed = sa.select(streams.c.platform).filter_by(dataset=dataset)
    lapsed = lapsed.where(streams.c.live_at < now - STREAM_LAPSE_SECONDS)
    return any(connection.scalar(each.limit(1)) is not None for each in (query, probes, lapsed))


def holds_on_polling(connection: Connection, dataset: str, now: int) -> dict[str, Hold]:
    """Return, by server, the longest hold that keeps the dataset's pollers from all its feeds."""
    scopes = (WHOLE_SERVER, dataset_scope(dataset))
    return {
        hold.server: hold
        for hold in holds_at(connection, now)
        if hold.scope in scopes and hold.set_at <= now + CLOCK_SLACK_SECONDS
    }
