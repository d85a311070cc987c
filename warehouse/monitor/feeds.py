"""Lists feeds for people to look through, and reads what one feed's page shows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.posts import FeedState
from warehouse.bulk import among
from warehouse.database import Connection, storable
from warehouse.datasets import HIDDEN_DATASET
from warehouse.polling.health import KEEPS_FAILING, NEXT_POLL_AT
from warehouse.polling.polls import PollOutcome
from warehouse.polling.schedules import IS_POLLED
from warehouse.post_queries import FEED_NAME
from warehouse.tables.feeds import feed_tags
from warehouse.tables.monitor import poll_errors
from warehouse.tables.polling import policy_memories, poll_log, schedules
from warehouse.tables.posts import datasets, feeds

FAILING = "failing"
STATES = (FAILING, *(state.value for state in FeedState))

_WATCHED = feeds.outerjoin(schedules)
_failed = schedules.alias()
_IS_FAILING = (
    feeds.c.key.in_(sa.select(_failed.c.feed_key).where(_failed.c.failures > 0)) & IS_POLLED
)
_ITS_FAILURES = sa.select(_failed.c.failures).where(_failed.c.feed_key == feeds.c.key)
_FAILURES = sa.case((_IS_FAILING, _ITS_FAILURES.correlate(feeds).scalar_subquery()), else_=0)
_POSTS_PER_DAY = sa.case((schedules.c.succeeded_at.is_not(None), schedules.c.posts_per_day))
_NAMES = FEED_NAME + " " + sa.func.coalesce(feeds.c.source, "") + " " + feeds.c.feed_id
_BY_NAME = sa.func.lower(FEED_NAME)
ORDERS: dict[str, tuple[Any, ...]] = {
    "failing": (_FAILURES.desc(), _BY_NAME),
    "name": (_BY_NAME,),
    "posts": (_POSTS_PER_DAY.desc().nulls_last(),),
    "last_poll": (schedules.c.polled_at.desc().nulls_last(),),
    "next_poll": (NEXT_POLL_AT.asc().nulls_last(),),
    "added": (feeds.c.key.desc(),),
}
_BY_SCHEDULE = ("posts", "last_poll", "next_poll")
_MOST_POLLS = 2000
_MOST_ERRORS = 10


@dataclass(frozen=True)
class FeedFilter:
    """Words that must all be in a feed's name or address, a tag, and one of ``STATES``."""

    words: str = ""
    tag: str = ""
    state: str = ""


@dataclass(frozen=True)
class ListedFeed:
    key: int
    feed_id: str
    name: str
    platform: str
    state: str
    failures: int
    keeps_failing: bool
    error: str | None
    posts_per_day: float | None
    polled_at: int | None
    next_poll_at: int | None
    # What the user has set.
    own_title: str | None
    full_text: bool
    fixed_seconds: int | None
    fixed_policy: str | None
    weight: float | None
    tags: list[str]


class LoggedPoll(NamedTuple):
    polled_at: int
    outcome: str
    new_posts: int
    timed_posts: int
    delay_seconds: int


class LoggedError(NamedTuple):
    error: str
    times: int
    last_at: int


def datasets_to_poll(connection: Connection) -> list[str]:
    has_feeds = sa.exists().where(feeds.c.dataset == datasets.c.name, IS_POLLED)
    query = sa.select(datasets.c.name).where(datasets.c.name != HIDDEN_DATASET, has_feeds)
    return list(connection.scalars(query.order_by(datasets.c.name)))


def list_feeds(
    connection: Connection, dataset: str, wanted: FeedFilter, order: str, limit: int, offset: int
) -> tuple[int, list[ListedFeed]]:
    """Count the feeds that pass the filter, and return some of them."""
    keys = _filtered(dataset, wanted).order_by(*ORDERS[order], feeds.c.key)
    if order in _BY_SCHEDULE:
        keys = keys.select_from(_WATCHED)
    page = connection.scalars(keys.limit(limit).offset(offset)).all()
    total = offset + len(page)
    if len(page) == limit or (offset and not page):
        counting = _filtered(dataset, wanted).with_only_columns(sa.func.count())
        if wanted == FeedFilter():
            counting = sa.select(sa.func.count()).where(feeds.c.dataset == dataset)
        total = connection.scalar(counting) or 0
    return total, feeds_by_key(connection, dataset, list(page))


def filtered_keys(connection: Connection, dataset: str, wanted: FeedFilter) -> list[int]:
    return list(connection.scalars(_filtered(dataset, wanted)))


def _filtered(dataset: str, wanted: FeedFilter) -> sa.Select[int]:
    # The "||" keeps the planner off the index of ids, through which every row is a jump.
    query = sa.select(feeds.c.key).where(feeds.c.dataset + "" == dataset)
    for word in (storable(wanted.words) or "").split()[:32]:
        # SQLite knows the case of ASCII letters only.
        forms = {word} if word.isascii() else {word, word.lower(), word.title(), word.upper()}
        found = (_NAMES.icontains(form, autoescape=True) for form in forms)
        query = query.where(sa.or_(*found))
    if wanted.tag:
        tagged = sa.select(feed_tags.c.feed_key).filter_by(tag=storable(wanted.tag))
        query = query.where(feeds.c.key.in_(tagged))
    if wanted.state == FAILING:
        return query.where(_IS_FAILING)
    return query.where(feeds.c.state == wanted.state) if wanted.state else query


def feeds_by_key(connection: Connection, dataset: str, keys: list[int]) -> list[ListedFeed]:
    """Read those of the feeds that the dataset has, in the order of ``keys``."""
    query = (
        sa.select(feeds.c.key, feeds.c.feed_id, FEED_NAME, feeds.c.platform, feeds.c.state)
        .add_columns(sa.case((IS_POLLED, sa.func.coalesce(schedules.c.failures, 0)), else_=0))
        .add_columns(KEEPS_FAILING & IS_POLLED, schedules.c.error, _POSTS_PER_DAY)
        .add_columns(schedules.c.polled_at, NEXT_POLL_AT)
        .add_columns(sa.case((feeds.c.has_own_title, feeds.c.title)), feeds.c.full_text)
        .add_columns(*schedules.c["fixed_seconds", "fixed_policy", "weight"])
        .select_from(_WATCHED)
        .where(among(connection, feeds.c.key, keys), feeds.c.dataset + "" == dataset)
    )
    found = {row[0]: ListedFeed(*row, tags=[]) for row in connection.execute(query)}  # type: ignore[misc]
    tags = sa.select(feed_tags).where(among(connection, feed_tags.c.feed_key, list(found)))
    for key, tag in sorted(connection.execute(tags)):
        found[key].tags.append(tag)
    return [found[key] for key in keys if key in found]


def set_states(connection: Connection, keys: list[int], state: FeedState) -> None:
    chosen = among(connection, feeds.c.key, keys), feeds.c.source.is_not(None)
    connection.execute(feeds.update().where(*chosen).values(state=state.value))


def logged_polls(connection: Connection, feed_key: int) -> list[LoggedPoll]:
    """Return the feed's latest requests, the newest first."""
    query = sa.select(*poll_log.c[LoggedPoll._fields]).filter_by(feed_key=feed_key)
    query = query.where(poll_log.c.outcome != PollOutcome.PROBED.value)  # That is of many feeds.
    latest = query.order_by(poll_log.c.key.desc()).limit(_MOST_POLLS)
    return list(map(LoggedPoll._make, connection.execute(latest)))


def logged_errors(connection: Connection, feed_key: int) -> list[LoggedError]:
    query = sa.select(*poll_errors.c[LoggedError._fields]).filter_by(feed_key=feed_key)
    latest = query.order_by(poll_errors.c.last_at.desc()).limit(_MOST_ERRORS)
    return list(map(LoggedError._make, connection.execute(latest)))


def learned_lag(connection: Connection, feed_key: int) -> int | None:
    """Return the seconds that ``forecast`` expects between a post's date and its showing."""
    import numpy as np

    from nextpoll.scheduling.forecast.layout import FEED, FORMAT

    query = sa.select(policy_memories.c.state).filter_by(feed_key=feed_key)
    state = connection.scalar(query.filter_by(policy=f"forecast/{FORMAT}"))
    if state is None or len(state) < FEED.itemsize:
        return None
    lag = np.frombuffer(state, FEED, 1)[0]["lag"]
    return int(lag["shift"] + lag["rest"])
