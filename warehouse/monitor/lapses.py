"""Notices the feeds that keep failing, or that have fallen unusually silent."""

from collections.abc import Iterator

import sqlalchemy as sa

from nextpoll.monitor import rules
from nextpoll.times import duration
from warehouse.database import Connection
from warehouse.monitor.alerts import Alert
from warehouse.monitor.events import AlertEvent
from warehouse.polling.health import KEEPS_FAILING
from warehouse.polling.schedules import IS_POLLED
from warehouse.search.found import Found
from warehouse.search.index import OpenIndex
from warehouse.search.matching import any_value, in_range
from warehouse.tables.feeds import feed_tags
from warehouse.tables.polling import poll_log, schedules
from warehouse.tables.posts import feeds
from warehouse.tables.watching import watches

_MOST_TIMES = 20_000


def newest_poll(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(poll_log.c.key))) or 0


def failing_feeds(connection: Connection, alert: Alert, now: int) -> Iterator[AlertEvent]:
    """A spell of failures is named by the last good poll before it."""
    query = _feeds_of(alert).where(schedules.c.failures > 0, KEEPS_FAILING)
    for key, succeeded_at, error in connection.execute(query.add_columns(schedules.c.error)):
        event = AlertEvent.of(alert, f"failing {key} {succeeded_at or 0}", now)
        yield event._replace(feed_key=key, detail=error)


def silent_feeds(
    connection: Connection, opened: OpenIndex, alert: Alert, now: int
) -> Iterator[AlertEvent]:
    """A silence is named by the last post before it. A feed that fails is not called silent."""
    answering = _feeds_of(alert).where(schedules.c.failures == 0, schedules.c.succeeded_at > 0)
    # A probed feed may go unfetched for days, although it is looked at all the time.
    probed_at = sa.select(watches.c.looked_at).where(watches.c.feed_key == schedules.c.feed_key)
    looks = connection.execute(answering.add_columns(probed_at.scalar_subquery()))
    polled_at = {key: max(fetched, int(probed or 0)) for key, fetched, probed in looks}
    recent = Found.everything(opened).narrowed(in_range("at", now - 3 * rules.SILENCE_LOOK_BACK))
    for key, (count, first, last) in recent.spans_by_feed().items():
        # No longest gap is shorter than the mean one, so few feeds need a closer look.
        silence = polled_at.get(key, last) - last
        mean_gap = min(last - first, rules.SILENCE_LOOK_BACK) / count
        if count < rules.FEWEST_POSTS_BEFORE_SILENCE or silence <= max(
            rules.SHORTEST_SILENCE, rules.SILENCE_FACTOR * mean_gap
        ):
            continue
        times = Found(recent.searcher, any_value("feed", [key])).values(
            "at", min(count, _MOST_TIMES)
        )
        if unusual := rules.unusual_silence(times[::-1], polled_at[key]):
            silent, longest = map(duration, unusual)
            detail = f"No post for {silent}. Its longest pause in the month before was {longest}."
            yield AlertEvent.of(alert, f"silent {key} {last}", now)._replace(
                feed_key=key, detail=detail
            )


def _feeds_of(alert: Alert) -> sa.Select[int, int]:
    query = (
        sa.select(schedules.c.feed_key, schedules.c.succeeded_at)
        .join_from(schedules, feeds, schedules.c.feed_key + 0 == feeds.c.key)
        .where(schedules.c.dataset + "" == alert.dataset, IS_POLLED)
    )
    if alert.rule.tags:
        tagged = sa.select(feed_tags.c.feed_key).where(feed_tags.c.tag.in_(alert.rule.tags))
        query = query.where(schedules.c.feed_key.in_(tagged))
    return query.where(feeds.c.feed_id == alert.rule.feed) if alert.rule.feed else query
