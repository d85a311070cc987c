"""The groups of feeds that share probes, and what is kept of each feed between two looks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.polling.ways import ProbeGroup
from nextpoll.posts import FeedState
from nextpoll.scheduling.batches.live import Watch
from nextpoll.times import DAY
from warehouse.database import Connection, insert_rows, update_rows
from warehouse.polling.schedules import poll_where
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds
from warehouse.tables.watching import probe_groups, watches

_GROUP_FIELDS = tuple(field.name for field in fields(ProbeGroup))
_group_values = attrgetter(*_GROUP_FIELDS)
_GROUPS = sa.select(*probe_groups.c[_GROUP_FIELDS]).where(
    probe_groups.c.dataset == sa.bindparam("dataset")
)
_DUE_GROUPS = _GROUPS.where(
    probe_groups.c.next_probe_at <= sa.bindparam("due_by"), probe_groups.c.holder.is_(None)
)
_COPIED = ("looked_at", "ripe_seconds", "posts_per_day")
_CANDIDATES = (
    sa.select(watches.c.feed_key, *watches.c[_COPIED])
    .join_from(watches, schedules, watches.c.feed_key == schedules.c.feed_key)
    .where(watches.c.group_key == sa.bindparam("group"), watches.c.ripe_seconds > 0)
    .where(schedules.c.next_poll_at > sa.bindparam("now"))
    .where(schedules.c.holder.is_(None), schedules.c.failures == 0)
    .order_by(watches.c.feed_key)
)
_PROBED = sa.select(sa.func.count()).select_from(
    sa.select(watches.c.feed_key)
    .where(watches.c.group_key == sa.bindparam("group"), watches.c.ripe_seconds > 0)
    .limit(sa.bindparam("most"))
    .subquery()
)
_KEYS: sa.BindParameter[list[int]] = sa.bindparam("keys", expanding=True)
_WATCHES = sa.select(*watches.c["feed_key", "group_key", "unlisted_until", "state"]).where(
    watches.c.feed_key.in_(_KEYS)
)
_SOURCES = sa.select(feeds.c.key, feeds.c.source).where(feeds.c.key.in_(_KEYS))
_HOLDING = probe_groups.update().where(probe_groups.c.key == sa.bindparam("group"))


class ProbeMember(NamedTuple):
    """A feed of a platform that has probes. The user may have fixed how it is polled."""

    base_url: str
    server: str
    posts_per_day: float
    is_free: bool


class ProbeCandidate(NamedTuple):
    feed_key: int
    looked_at: float
    ripe_seconds: float
    posts_per_day: float


@dataclass(slots=True)
class StoredWatch:
    group_key: int
    unlisted_until: int
    watch: Watch


def members_of(connection: Connection, dataset: str, platform: str) -> list[ProbeMember]:
    row = schedules.c
    is_free = row.fixed_policy.is_(None) & row.fixed_seconds.is_(None)
    query = (
        sa.select(sa.func.coalesce(feeds.c.base_url, ""), row.server, row.posts_per_day, is_free)
        .join_from(schedules, feeds)
        .where(row.dataset == dataset, row.platform == platform, row.next_poll_at.is_not(None))
        .where(feeds.c.state == FeedState.ACTIVE.value)
    )
    return list(map(ProbeMember._make, connection.execute(query).all()))


def load_groups(connection: Connection, dataset: str) -> list[ProbeGroup]:
    """Load the dataset's groups. Lock the dataset first if you will save them."""
    return [ProbeGroup(*row) for row in connection.execute(_GROUPS, {"dataset": dataset})]


def due_groups(connection: Connection, dataset: str, due_by: int) -> list[ProbeGroup]:
    found = connection.execute(_DUE_GROUPS, {"dataset": dataset, "due_by": due_by})
    return [ProbeGroup(*row) for row in found]


def add_groups(connection: Connection, groups: Iterable[ProbeGroup]) -> None:
    """Store new groups, which get keys of their own."""
    rows = [_group_values(group)[1:] for group in groups]
    insert_rows(connection, probe_groups, _GROUP_FIELDS[1:], rows)


def save_groups(connection: Connection, groups: Iterable[ProbeGroup]) -> None:
    update_rows(connection, probe_groups, _GROUP_FIELDS, list(map(_group_values, groups)))


def hold_group(connection: Connection, group_key: int, holder: str | None) -> None:
    connection.execute(_HOLDING, {"group": group_key, "holder": holder})


def poll_instead(connection: Connection, group_key: int, now: int, reason: str) -> None:
    """Take a group's feeds out of probes, and make them due so that their policy plans anew."""
    probed = (watches.c.group_key == group_key) & (watches.c.ripe_seconds > 0)
    keys = sa.select(watches.c.feed_key).where(probed)
    poll_where(connection, schedules.c.feed_key.in_(keys), now, reason)
    connection.execute(watches.update().where(probed).values(ripe_seconds=0))


def remove_group(connection: Connection, group_key: int, now: int) -> None:
    poll_instead(connection, group_key, now, "it is no longer probed")
    connection.execute(probe_groups.delete().filter_by(key=group_key))


def undo_wrong_clock(connection: Connection, group: ProbeGroup, now: int) -> None:
    """Start a group anew that was probed at a time that has not come yet."""
    latest = max(group.probed_at or 0, group.judged_at, (group.next_probe_at or 0) - DAY)
    if latest > now + CLOCK_SLACK_SECONDS:
        poll_instead(connection, group.key, now, "it was last probed while the clock was wrong")
        group.probed_at, group.next_probe_at = None, None
        group.judged_at = group.given_up_until = 0


def candidates(connection: Connection, group_key: int, now: int) -> list[ProbeCandidate]:
    """Return the group's probed feeds, but for those that are due, being fetched or failing."""
    rows = connection.execute(_CANDIDATES, {"group": group_key, "now": now}).all()
    return list(map(ProbeCandidate._make, rows))


def count_probed(connection: Connection, group_key: int, most: int) -> int:
    return connection.scalar(_PROBED, {"group": group_key, "most": most}) or 0


def sources_of(connection: Connection, feed_keys: Collection[int]) -> dict[int, str]:
    return dict(connection.execute(_SOURCES, {"keys": list(feed_keys)}).all())


def load_watches(connection: Connection, feed_keys: Collection[int]) -> dict[int, StoredWatch]:
    rows = connection.execute(_WATCHES, {"keys": list(feed_keys)}).all()
    return {key: StoredWatch(group, until, Watch(state)) for key, group, until, state in rows}


def save_watches(connection: Connection, changed: dict[int, StoredWatch]) -> None:
    rows = [
        (key, own.group_key, own.unlisted_until, bytes(own.watch), *(own.watch[n] for n in _COPIED))
        for key, own in changed.items()
    ]
    columns = ("feed_key", "group_key", "unlisted_until", "state", *_COPIED)
    insert_rows(connection, watches, columns, rows, replace=True)
