"""Reads how each feed is watched, and how each way of watching is doing."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from nextpoll.polling.ways import ProbeStatus, StreamStatus, Way, WayDay
from nextpoll.posts import FeedState
from nextpoll.scheduling.batches.trust import miss_share
from warehouse.database import Connection, record_from
from warehouse.polling.polls import last_day_by
from warehouse.polling.probes import load_groups
from warehouse.polling.schedules import IS_POLLED
from warehouse.polling.streams import is_live
from warehouse.tables.polling import poll_log, schedules
from warehouse.tables.posts import feeds
from warehouse.tables.watching import probe_groups, streams, watches


def way_at(now: int) -> sa.ColumnElement[str]:
    """Return a feed's way, for a query of ``feeds`` and ``schedules``, or NULL if it has none."""
    has_stream = sa.exists().where(
        streams.c.dataset == feeds.c.dataset, streams.c.platform == feeds.c.platform, is_live(now)
    )
    is_probed = sa.exists().where(watches.c.feed_key == feeds.c.key, watches.c.ripe_seconds > 0)
    return sa.case(
        (~IS_POLLED, None),
        (has_stream & (feeds.c.state == FeedState.ACTIVE.value), Way.STREAMED.value),
        (schedules.c.pushed_until > now, Way.PUSHED.value),
        (is_probed, Way.PROBED.value),
        else_=Way.POLLED.value,
    )


def way_days(connection: Connection, dataset: str, now: int) -> list[WayDay]:
    """Sum up each way that has feeds now, or had work in the last 24 hours."""
    ways = (
        sa.select(way_at(now).label("way"))
        .select_from(feeds.outerjoin(schedules))
        .where(feeds.c.dataset == dataset)
        .subquery()
    )
    counted = sa.select(ways.c.way, sa.func.count()).group_by(ways.c.way)
    sizes = dict(connection.execute(counted).all())
    logged = last_day_by(connection, dataset, poll_log.c.way, now)
    days = []
    for way in (way.value for way in Way if way in sizes or way in logged):
        day = logged[way]
        mean = day["total_delay_seconds"] / day["timed_posts"] if day["timed_posts"] else None
        days.append(WayDay(way, sizes.get(way, 0), day["requests"], day["new_posts"], mean))
    return days


def with_probes_and_streams(
    connection: Connection, dataset: str, now: int, polls: Mapping[str, Any]
) -> dict[str, Any]:
    """Add them to fields of ``Health``. They stand in for polls, and so show a stoppage too."""
    probed, streamed = _probes(connection, dataset, now), _streams(connection, dataset, now)
    coming = [polls["next_poll_at"], *(each.next_probe_at for each in probed if each.probed_feeds)]
    coming += (each.live_at for each in streamed if not each.is_live)
    last = [polls["succeeded_at"], *(p.probed_at for p in probed), *(s.live_at for s in streamed)]
    return {
        **polls,
        "probes": probed,
        "streams": streamed,
        "next_poll_at": min((at for at in coming if at is not None), default=None),
        "succeeded_at": max((at for at in last if at is not None), default=None),
    }


def _probes(connection: Connection, dataset: str, now: int) -> list[ProbeStatus]:
    """List the servers that can be probed, those with the most feeds first."""
    query = (
        sa.select(watches.c.group_key, sa.func.count())
        .join_from(watches, probe_groups)
        .join(schedules, schedules.c.feed_key == watches.c.feed_key)
        .where(probe_groups.c.dataset == dataset, watches.c.ripe_seconds > 0)
        .where(schedules.c.next_poll_at.is_not(None))
        .group_by(watches.c.group_key)
    )
    probed = dict(connection.execute(query).all())
    return [
        ProbeStatus(
            server=group.server,
            feeds=group.members,
            probed_feeds=probed.get(group.key, 0),
            missed_share=miss_share(group.judged, group.missed),
            probed_at=group.probed_at,
            next_probe_at=group.next_probe_at,
            resumes_at=group.given_up_until if group.given_up_until > now else None,
            error=group.error,
        )
        for group in sorted(load_groups(connection, dataset), key=lambda each: -each.members)
    ]


def _streams(connection: Connection, dataset: str, now: int) -> list[StreamStatus]:
    live = sa.case((is_live(now), True), else_=False).label("is_live")
    query = sa.select(streams, live).where(streams.c.dataset == dataset)
    return [record_from(StreamStatus, row) for row in connection.execute(query)]
