"""Reads how polling is doing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.polling.health import (
    FAILURES_OF_NOTE,
    Failing,
    FeedStatus,
    Gap,
    Health,
    HeldServer,
    Noted,
    PlatformDay,
)
from nextpoll.polling.schedule import NOT_POLLED_YET
from nextpoll.posts import FeedState
from nextpoll.times import WEEK, iso
from warehouse.artifacts import DamagedArtifactError
from warehouse.collection.histories import feeds_by_state
from warehouse.collection.quotas import quota_use
from warehouse.database import Connection
from warehouse.feeds.articles import article_counts
from warehouse.feeds.tags import tags_of
from warehouse.polling.pollers import living_pollers
from warehouse.polling.polls import PollOutcome, last_day_by, load_budgets, post_counts
from warehouse.polling.probes import load_groups
from warehouse.polling.schedules import IS_POLLED, holds_on_polling
from warehouse.polling.subscriptions import subscription_of
from warehouse.polling.ways import way_at, way_days, with_probes_and_streams
from warehouse.servers import holds_at
from warehouse.study.plans import plan_to_follow
from warehouse.tables.polling import gaps, policy_memories, poll_log, schedules
from warehouse.tables.posts import feeds
from warehouse.workspace import Workspace

_LISTED = 10
_WATCHED = feeds.outerjoin(schedules)
_GAPS = (
    sa.select(feeds.c.feed_id, gaps.c.start_at, gaps.c.end_at, gaps.c.reason)
    .join_from(gaps, feeds)
    .order_by(gaps.c.key.desc())
    .limit(_LISTED)
)
_WHY_NOT = {
    FeedState.IMPORTED: "it is known only from a file",
    FeedState.PAUSED: "you paused it",
    FeedState.GONE: "its source says that it is gone for good",
}

# A feed that no poller has seen yet has been due since it was added.
NEXT_POLL_AT = sa.case((IS_POLLED, sa.func.coalesce(schedules.c.next_poll_at, feeds.c.added_at)))
# Failures that our own network may have caused do not raise ``failures``, but are in the log.
_FAILED_SINCE_SUCCESS = (
    sa.select(sa.func.count())
    .where(poll_log.c.feed_key == schedules.c.feed_key)
    .where(poll_log.c.outcome == PollOutcome.FAILED.value)
    .where(poll_log.c.polled_at >= sa.func.coalesce(schedules.c.succeeded_at, 0))
    .correlate(schedules)
    .scalar_subquery()
)
KEEPS_FAILING = sa.case(
    (schedules.c.failures >= FAILURES_OF_NOTE, sa.true()),
    (schedules.c.failures > 0, _FAILED_SINCE_SUCCESS >= FAILURES_OF_NOTE),
    else_=sa.false(),
)


def read_health(workspace: Workspace, dataset: str, now: int) -> Health:
    plan, plan_problem = None, None
    try:
        plan = plan_to_follow(workspace.artifacts, dataset)
    except DamagedArtifactError as error:
        plan_problem = str(error)
    ours = feeds.c.dataset == dataset
    polled = ours & IS_POLLED
    with workspace.database.read() as connection:
        if not (states := feeds_by_state(connection, dataset)):
            raise NextpollError(
                f"The dataset {dataset} has no feeds. Add some with 'nextpoll add'."
            )
        totals = schedule_totals(NEXT_POLL_AT, now)
        failing = (
            sa.select(
                feeds.c.feed_id,
                schedules.c.failures,
                schedules.c.error,
                NEXT_POLL_AT.label("next_poll_at"),
            )
            .select_from(_WATCHED)
            .where(polled, schedules.c.failures > 0)
            .order_by(schedules.c.failures.desc(), feeds.c.key)
            .limit(_LISTED)
        )
        noted = sa.select(feeds.c.feed_id, feeds.c.notes).where(ours, feeds.c.notes != "")
        listed = noted.order_by(feeds.c.key).limit(_LISTED)
        recent = ours & (gaps.c.recorded_at > now - WEEK)
        gap_count = sa.select(sa.func.count()).join_from(gaps, feeds).where(recent)
        days = list(_platform_days(connection, dataset, now))
        platforms = {day.platform for day in days}
        figures = connection.execute(totals.select_from(_WATCHED).where(polled)).one()._asdict()
        return Health(
            dataset=dataset,
            checked_at=now,
            feeds_by_state=states,
            pollers=len(living_pollers(connection, dataset, now)),
            platforms=days,
            predicted_delay_seconds=plan.facts["predicted_delay_seconds"] if plan else None,
            plan_problem=plan_problem,
            articles=article_counts(connection, dataset),
            quotas=[q for q in quota_use(connection, now) if q.platform in platforms],
            held_servers=held_servers(connection, dataset, now),
            failing=[Failing(**row._mapping) for row in connection.execute(failing)],
            noted_count=connection.scalar(noted.with_only_columns(sa.func.count())) or 0,
            noted=[Noted(name, notes.splitlines()) for name, notes in connection.execute(listed)],
            gap_count=connection.scalar(gap_count) or 0,
            gaps=[Gap(**row._mapping) for row in connection.execute(_GAPS.where(recent))],
            ways=way_days(connection, dataset, now),
            **with_probes_and_streams(connection, dataset, now, figures),
        )


def held_servers(connection: Connection, dataset: str, now: int) -> list[HeldServer]:
    """List the dataset's servers that its pollers leave alone, or that have asked us to wait."""
    asked = {hold.server: hold for hold in holds_at(connection, now) if hold.firm}
    if not (holds := asked | holds_on_polling(connection, dataset, now)):
        return []
    servers = sa.select(schedules.c.server).filter_by(dataset=dataset).distinct()
    ours = sorted(holds.keys() & set(connection.scalars(servers)))
    return [HeldServer(name, holds[name].held_until, holds[name].reason) for name in ours]


def schedule_totals(next_poll_at: sa.ColumnElement[Any], now: int) -> sa.Select[*tuple[Any, ...]]:
    """Select the fields of ``Health`` that count feeds on the schedule."""
    row = schedules.c
    return sa.select(
        sa.func.count().label("scheduled"),
        sa.func.count().filter(next_poll_at <= now).label("due"),
        sa.func.count().filter(row.pushed_until > now).label("pushed"),
        sa.func.count().filter(row.failures > 0).label("failing_count"),
        sa.func.count().filter(KEEPS_FAILING).label("keep_failing"),
        sa.func.min(next_poll_at).label("next_poll_at"),
        sa.func.max(row.succeeded_at).label("succeeded_at"),
    )


def _platform_days(connection: Connection, dataset: str, now: int) -> Iterator[PlatformDay]:
    logged = last_day_by(connection, dataset, poll_log.c.platform, now)
    sizes = (
        sa.select(feeds.c.platform, sa.func.count())
        .where(feeds.c.dataset == dataset, IS_POLLED)
        .group_by(feeds.c.platform)
        .order_by(feeds.c.platform)
    )
    budgets = load_budgets(connection, dataset)
    discounts = {group.platform: group.discount for group in load_groups(connection, dataset)}
    for platform, size in connection.execute(sizes).all():
        budget = budgets.get(platform)
        target = budget.polls_per_feed_day if budget else None
        price = budget.price * discounts.get(platform, 1) if budget else None
        yield PlatformDay(platform, size, **logged[platform], budget=target, price_seconds=price)


def read_feed_status(connection: Connection, feed_key: int, now: int) -> FeedStatus:
    worked_out = NEXT_POLL_AT.label("due_at"), way_at(now).label("way")
    query = sa.select(feeds, schedules, *worked_out).select_from(_WATCHED)
    row = connection.execute(query.where(feeds.c.key == feed_key)).one()
    status = FeedStatus(
        feed_id=row.feed_id,
        title=row.title,
        platform=row.platform,
        state=row.state,
        source=row.source,
        way=row.way,
        tags=tags_of(connection, feed_key),
        articles=article_counts(connection, row.dataset, feed_key),
        posts=post_counts(connection, [feed_key])[feed_key],
        next_poll_at=row.due_at,
        reason=_WHY_NOT[row.state] if row.due_at is None else row.reason or NOT_POLLED_YET,
        notes=(row.notes or "").splitlines(),
        gaps=[
            Gap(**gap._mapping) for gap in connection.execute(_GAPS.where(feeds.c.key == feed_key))
        ],
    )
    if row.feed_key is None:
        return status
    hold = holds_on_polling(connection, row.dataset, now).get(row.server)
    if hold and row.due_at is not None and row.due_at < hold.held_until:
        reason = f"{row.server} is left alone until then: {hold.reason}"
        status = replace(status, next_poll_at=hold.held_until, reason=reason)
    push = None
    if subscription := subscription_of(connection, feed_key):
        pending = subscription.error or "waiting for the hub's verification"
        state = f"subscribed until {iso(row.pushed_until)}" if row.pushed_until > now else pending
        push = f"{subscription.hub_url}: {state}"
    return replace(
        status,
        polled_at=row.polled_at,
        policy=row.fixed_policy or row.policy,
        posts_per_day=row.posts_per_day if row.succeeded_at else None,
        weight=row.weight,
        failures=row.failures,
        error=row.error,
        push=push,
    )


def polled_datasets(connection: Connection, with_posts: int = 0) -> list[str]:
    """List the datasets with a feed that was polled, is still scheduled, and has so many posts."""
    query = (
        sa.select(schedules.c.dataset)
        .join(policy_memories, policy_memories.c.feed_key == schedules.c.feed_key, isouter=True)
        .where(schedules.c.next_poll_at.is_not(None), schedules.c.polled_at.is_not(None))
        .where(sa.func.coalesce(policy_memories.c.post_count, 0) >= with_posts)
    )
    return sorted(connection.scalars(query.distinct()))
