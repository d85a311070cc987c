"""Gathers events into messages, and keeps each message until its channel has taken it."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import sqlalchemy as sa

from nextpoll.monitor.letters import MOST_ITEMS, Letter, LetterItem
from nextpoll.monitor.rules import PACING_LOOK_BACK, AlertRule, is_time_to_tell
from nextpoll.post_text import excerpt
from nextpoll.times import MINUTE, WEEK
from warehouse.bulk import among
from warehouse.database import Connection, Database, storable
from warehouse.holders import lease_holds, this_process
from warehouse.monitor.alerts import Alert, read_alerts, rule_of
from warehouse.monitor.events import AlertEvent, Untold, latest_events
from warehouse.monitor.feeds import feeds_by_key
from warehouse.monitor.posts import posts_by_key
from warehouse.tables.monitor import alert_events, alert_messages, alerts

_LEASE_SECONDS = 2 * MINUTE
_LONGEST_PAUSE = 5 * MINUTE
GIVE_UP_SECONDS = WEEK

_event, _message = alert_events.c, alert_messages.c


class Message(NamedTuple):
    """A row of ``alert_messages``, which explains the fields."""

    key: int
    alert_key: int
    message_id: str
    created_at: int
    due_at: int | None
    holder: str | None
    attempts: int
    sent_at: int | None
    error: str | None


def compose(database: Database, now: int) -> None:
    """Make one message of all that waits, for each alert whose time has come."""
    with database.read() as connection:
        if not _ripe(connection, now):
            return
    with database.write() as connection:
        # Locking the alerts makes a second watcher wait, and then find nothing left to tell.
        locked = sa.select(alerts.c.key).where(
            among(connection, alerts.c.key, _ripe(connection, now))
        )
        connection.execute(locked.order_by(alerts.c.key).with_for_update())
        for alert_key in _ripe(connection, now):
            new = {"alert_key": alert_key, "message_id": str(uuid.uuid4()), "attempts": 0}
            stored: Any = connection.execute(
                alert_messages.insert(), {**new, "created_at": now, "due_at": now}
            )
            waiting = alert_events.update().filter_by(
                message_key=Untold.WAITING.value, alert_key=alert_key
            )
            connection.execute(waiting.values(message_key=stored.inserted_primary_key[0]))


def _ripe(connection: Connection, now: int) -> list[int]:
    waiting = sa.select(_event.alert_key, sa.func.min(_event.at))
    waiting = waiting.filter_by(message_key=Untold.WAITING.value).group_by(_event.alert_key)
    if not (since := dict(connection.execute(waiting).all())):
        return []
    # While a channel is down, what follows gathers, and so becomes one message and not hundreds.
    blocked = set(connection.scalars(sa.select(_message.alert_key).where(_message.due_at >= 0)))
    keys = list(since.keys() - blocked)
    earlier = defaultdict(list)
    recent = sa.select(_message.alert_key, _message.created_at).where(
        among(connection, _message.alert_key, keys), _message.created_at > now - PACING_LOOK_BACK
    )
    for key, created_at in connection.execute(recent):
        earlier[key].append(created_at)
    rules = sa.select(alerts.c.key, alerts.c.rule).where(among(connection, alerts.c.key, keys))
    return [
        key
        for key, rule in connection.execute(rules.where(~alerts.c.is_paused))
        if is_time_to_tell(rule_of(rule), since[key], sorted(earlier[key]), now)
    ]


def unsent(connection: Connection, dataset: str | None = None) -> list[tuple[Message, AlertRule]]:
    query = sa.select(alert_messages, alerts.c.rule).join_from(alert_messages, alerts)
    query = query.where(_message.due_at >= 0).order_by(_message.due_at)
    rows = connection.execute(query.where(alerts.c.dataset == dataset) if dataset else query)
    return [(Message._make(row), rule_of(rule)) for *row, rule in rows]


def is_due(message: Message, now: int, at_once: bool = False) -> bool:
    """Tell whether to try a message now. With ``at_once``, a pause after a failure is skipped."""
    if message.holder:
        return not lease_holds(message.holder, message.due_at, now, _LEASE_SECONDS)
    return at_once or not now < (message.due_at or 0) <= now + _LONGEST_PAUSE


def claim(connection: Connection, message: Message, now: int) -> Message | None:
    """Take the message for one attempt, unless another sender has meanwhile."""
    taken = {
        "holder": this_process(),
        "due_at": now + _LEASE_SECONDS,
        "attempts": message.attempts + 1,
    }
    unchanged = alert_messages.update().filter_by(key=message.key, attempts=message.attempts)
    changed = connection.execute(unchanged.where(_message.due_at >= 0).values(taken)).rowcount
    return message._replace(attempts=message.attempts + 1) if changed else None


def settle(connection: Connection, message: Message, problem: str | None, now: int) -> None:
    """Note how an attempt ended. After a failure, wait twice as long as before."""
    values: dict[str, Any] = {"due_at": None, "sent_at": now, "error": None}
    if problem:
        again = now + min(2 ** min(message.attempts, 20), _LONGEST_PAUSE)
        gives_up = now - message.created_at > GIVE_UP_SECONDS and message.attempts > 10
        values = {"due_at": None if gives_up else again, "error": storable(problem)}
    ours = alert_messages.update().filter_by(key=message.key, attempts=message.attempts)
    connection.execute(ours.values(holder=None, **values))


def latest_messages(connection: Connection, alert_key: int, limit: int) -> list[Message]:
    query = sa.select(alert_messages).filter_by(alert_key=alert_key)
    latest = query.order_by(_message.created_at.desc(), _message.key.desc()).limit(limit)
    return list(map(Message._make, connection.execute(latest)))


def last_messages(connection: Connection, alert_keys: list[int]) -> dict[int, Message]:
    """Return the latest message of each of the alerts that has any."""
    ours = among(connection, _message.alert_key, alert_keys)
    latest = sa.select(sa.func.max(_message.key)).where(ours).group_by(_message.alert_key)
    rows = connection.execute(sa.select(alert_messages).where(_message.key.in_(latest)))
    return {row.alert_key: Message._make(row) for row in rows}


def letter_for(connection: Connection, message: Message, app_url: str) -> Letter | None:
    """Write a message from what is stored now, or return None if all of that has been deleted."""
    count, events = latest_events(connection, message.alert_key, MOST_ITEMS, message.key)
    if not (count and (found := read_alerts(connection, key=message.alert_key))):
        return None
    [alert] = found
    url = app_url and f"{app_url}/datasets/{quote(alert.dataset)}/alerts/{alert.key}"
    items = items_of(connection, alert, events, app_url)
    return Letter(message.message_id, alert.dataset, alert.name, alert.rule.kind, count, items, url)


def items_of(
    connection: Connection, alert: Alert, events: Sequence[AlertEvent], app: str
) -> list[LetterItem]:
    dataset, items = alert.dataset, []
    posts = posts_by_key(connection, dataset, [e.post_key for e in events if e.post_key])
    feed_keys = [event.feed_key for event in events if event.feed_key]
    feeds = {f.key: f for f in feeds_by_key(connection, dataset, feed_keys)} if feed_keys else {}
    for event in events:
        detail = event.detail or ""
        if feed := feeds.get(event.feed_key or 0):
            url = app and f"{app}/datasets/{quote(dataset)}/feeds/{feed.key}"
            about = {"feed_id": feed.feed_id, "title": feed.name, "detail": detail}
            items.append(LetterItem(feed.name, detail, url, "feeds", about, event.at))
        elif (post := posts.get(event.post_key or 0)) and event.story:
            url = app and f"{app}/stories/{quote(dataset)}/{event.story}"
            facts = {"story_id": event.story, "headline": post.headline, "detail": detail}
            items.append(LetterItem(post.headline, detail, url, "stories", facts, event.at))
        elif post:
            record = post.record() | {"text": excerpt(post.body, 1000), "detail": event.detail}
            del record["full_text"]
            where = f"{detail} The latest is from {post.feed_title}." if detail else post.feed_title
            items.append(LetterItem(post.headline, where, post.url, "posts", record, event.at))
    return items
