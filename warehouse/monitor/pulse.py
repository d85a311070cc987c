"""Reads as much of a dataset's health as a page or a scraper of metrics can wait for."""

from collections import Counter

import sqlalchemy as sa

from nextpoll.polling.health import Gap, Health
from nextpoll.times import WEEK
from warehouse.collection.quotas import quota_use
from warehouse.database import Connection
from warehouse.polling.health import held_servers, schedule_totals
from warehouse.polling.pollers import living_pollers
from warehouse.polling.schedules import IS_POLLED
from warehouse.polling.ways import with_probes_and_streams
from warehouse.tables.polling import gaps, poll_budgets, schedules
from warehouse.tables.posts import feeds

_LISTED = 5


def read_pulse(connection: Connection, dataset: str, now: int) -> Health:
    """Return health without the sums of the log, the plan, articles and notes.

    Each table of feeds is read once and by itself. ``failing`` is left empty.
    """
    # The "||" keeps the planner off the indexes, through which every row is a jump.
    kinds = (
        sa.select(feeds.c.state, feeds.c.platform, IS_POLLED, sa.func.count())
        .add_columns(sa.func.min(feeds.c.added_at))
        .where(feeds.c.dataset + "" == dataset)
        .group_by(feeds.c.state, feeds.c.platform)
    )
    states, platforms, added = Counter[str](), set(), []
    polled = 0
    for state, platform, is_polled, count, added_at in connection.execute(kinds):
        states[state] += count
        platforms.add(platform)
        polled += count * bool(is_polled)
        added += [added_at] * bool(is_polled)
    row = schedules.c
    totals = schedule_totals(row.next_poll_at, now)
    totals = totals.where(row.dataset + "" == dataset, row.next_poll_at.is_not(None))
    counts = connection.execute(totals).one()._asdict()
    # Feeds that no poller has seen yet have been due since they were added.
    counts["due"] += max(0, polled - counts["scheduled"])
    counts["scheduled"] = polled
    if counts["next_poll_at"] is None:
        counts["next_poll_at"] = min(added, default=None)
    ours = sa.exists().where(feeds.c.key == gaps.c.feed_key, feeds.c.dataset == dataset)
    recent = ours.correlate(gaps) & (gaps.c.recorded_at > now - WEEK)
    feed_id = sa.select(feeds.c.feed_id).filter_by(key=gaps.c.feed_key).scalar_subquery()
    latest = sa.select(feed_id, *gaps.c["start_at", "end_at", "reason"]).where(recent)
    latest = latest.order_by(gaps.c.key.desc()).limit(_LISTED)
    return Health(
        dataset=dataset,
        checked_at=now,
        feeds_by_state=dict(sorted(states.items())),
        pollers=len(living_pollers(connection, dataset, now)),
        platforms=[],
        predicted_delay_seconds=None,
        quotas=[quota for quota in quota_use(connection, now) if quota.platform in platforms],
        held_servers=held_servers(connection, dataset, now),
        failing=[],
        gap_count=connection.scalar(sa.select(sa.func.count()).select_from(gaps).where(recent))
        or 0,
        gaps=[Gap(*gap) for gap in connection.execute(latest)],
        **with_probes_and_streams(connection, dataset, now, counts),
    )


def worst_feeds(connection: Connection, dataset: str) -> list[int]:
    """Return the keys of the feeds that have failed most often in a row."""
    row = schedules.c
    query = sa.select(row.feed_key).where(row.failures > 0, row.dataset + "" == dataset)
    worst = query.where(row.next_poll_at.is_not(None)).order_by(row.failures.desc(), row.feed_key)
    return list(connection.scalars(worst.limit(_LISTED)))


def budgeted_requests(connection: Connection, dataset: str) -> dict[str, float]:
    """Return each platform's budget, in requests per feed per day."""
    query = sa.select(poll_budgets.c.platform, poll_budgets.c.polls_per_feed_day)
    return dict(connection.execute(query.filter_by(dataset=dataset)).all())
