"""Notices that a query's count has jumped, or that a story is taking off."""

from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.monitor.rules import usual_count
from nextpoll.plurals import counted
from nextpoll.times import DAY, WEEK, duration
from warehouse.database import Connection
from warehouse.monitor.alerts import Alert
from warehouse.monitor.events import AlertEvent, Untold
from warehouse.monitor.posts import story_links
from warehouse.search.found import Found
from warehouse.search.index import OpenIndex
from warehouse.search.matching import any_value, in_range
from warehouse.tables.monitor import alert_events, imported_spans

_MOST_STORIES = 200

_event = alert_events.c


def counts_in_window(connection: Connection, alert: Alert, now: int) -> tuple[int, int | None]:
    """Count the new posts that a jump is made of, and give the latest one's key.

    None count for one window after a jump was told, so that the same posts are not told twice.
    """
    since = now - alert.rule.window_seconds
    ours = _event.alert_key == alert.key, _event.at > since
    hits = sa.select(sa.func.count(), sa.func.max(_event.post_key))
    count, latest = connection.execute(
        hits.where(_event.message_key == Untold.COUNTED.value, *ours)
    ).one()
    told = sa.exists().where(*ours, _event.subject.between("jump ", "jump~"))
    return (0, None) if count and connection.scalar(sa.select(told)) else (count, latest)


def jump(connection: Connection, opened: OpenIndex, alert: Alert, now: int) -> Iterator[AlertEvent]:
    """Compare the new posts of the last window with the windows of the week before."""
    count, latest = counts_in_window(connection, alert, now)
    if count < alert.rule.at_least or not (found := posts_of(connection, opened, alert)):
        return
    window = alert.rule.window_seconds
    start = now - window + 1
    counts = found.narrowed(in_range("at", start - WEEK, start - 1)).histogram(
        window, start % window
    )
    # The windows from before the dataset's first post were not quiet, but unwatched.
    first, _ = Found.everything(opened).span() or (start, start)
    windows = min(WEEK, max(0, start - first) + window - 1) // window
    earlier = [counts.get(start - (back + 1) * window, 0) for back in range(windows)]
    usual = usual_count(earlier, round(DAY / window))
    if alert.rule.has_risen(count, usual):
        detail = (
            f"{counted(count, 'post')} in {duration(window)}; the usual number is {usual:,.1f}."
        )
        yield AlertEvent.of(alert, f"jump {now}", now)._replace(post_key=latest, detail=detail)


def stories_taking_off(
    connection: Connection, opened: OpenIndex, alert: Alert, now: int
) -> Iterator[AlertEvent]:
    """Compare each story's new posts in the last window with its posts in the window before."""
    if not (found := posts_of(connection, opened, alert)):
        return
    window = alert.rule.window_seconds
    start = now - window + 1
    spans = sa.select(imported_spans).where(imported_spans.c.last_key > alert.after_key)
    imported = [in_range("key", first, last) for first, last in connection.execute(spans)]
    fresh = found.narrowed(
        in_range("at", max(start, alert.started_at)), in_range("key", alert.after_key + 1)
    ).without(*imported)
    counts = fresh.counts_by("story", _MOST_STORIES)
    if not (large := {story: n for story, n in counts.items() if n >= alert.rule.at_least}):
        return
    earlier = found.narrowed(in_range("at", start - window, start - 1), any_value("story", large))
    before = earlier.counts_by("story", len(large))
    rising = [story for story, n in large.items() if alert.rule.has_risen(n, before.get(story, 0))]
    for story, link in story_links(connection, alert.dataset, rising).items():
        [latest] = fresh.narrowed(any_value("story", [story])).values("key", 1)
        detail = (
            f"{counted(large[story], 'post')} in {duration(window)}, "
            f"after {before.get(story, 0):,} in the {duration(window)} before."
        )
        event = AlertEvent.of(alert, f"story {link.address}", now)
        yield event._replace(story=link.address, post_key=latest, detail=detail)


def posts_of(connection: Connection, opened: OpenIndex, alert: Alert) -> Found | None:
    """Search for all of an alert's posts, unless its feed or one of its tags is no more."""
    query = replace(alert.query, feed=alert.rule.feed or None, tags=alert.rule.tags)
    try:
        return Found.by(opened, connection, alert.dataset, query)
    except NextpollError:
        return None
