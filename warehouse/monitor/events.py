"""What alerts have noticed. Each thing is stored once, and waits there for its message."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.times import DAY
from warehouse.bulk import among
from warehouse.database import Connection, insert_rows, storable
from warehouse.datasets import keep_writers_out
from warehouse.monitor.alerts import Alert
from warehouse.tables.monitor import alert_events, alert_messages, alerts
from warehouse.tables.posts import feeds, posts

KEPT_SECONDS = 30 * DAY

_event = alert_events.c


class Untold(IntEnum):
    """What an event has in place of its message's key."""

    WAITING = 0
    NO_CHANNEL = -1
    COUNTED = -2  # A post that only counts towards a jump.


class AlertEvent(NamedTuple):
    """A row of ``alert_events``, which explains the fields."""

    alert_key: int
    subject: str
    at: int
    message_key: int
    post_key: int | None = None
    feed_key: int | None = None
    story: int | None = None
    detail: str | None = None

    @classmethod
    def of(cls, alert: Alert, subject: str, at: int) -> "AlertEvent":
        untold = Untold.WAITING if alert.rule.channel else Untold.NO_CHANNEL
        return cls(alert.key, subject, at, untold.value)


def store_events(connection: Connection, dataset: str, events: Sequence[AlertEvent]) -> int:
    """Store and count those that are new, and whose alert, post and feed still exist."""
    keep_writers_out(connection, dataset)
    for field, table in (("alert_key", alerts), ("post_key", posts), ("feed_key", feeds)):
        if named := list({getattr(event, field) for event in events} - {None}):
            query = sa.select(table.c.key).where(among(connection, table.c.key, named))
            living = {None, *connection.scalars(query)}
            events = [event for event in events if getattr(event, field) in living]
    rows = [event._replace(detail=storable(event.detail)) for event in events]
    return insert_rows(connection, alert_events, AlertEvent._fields, rows)


def unknown(connection: Connection, alert: Alert, events: Iterable[AlertEvent]) -> list[AlertEvent]:
    """Leave out the events that are stored, so that a lasting state costs no writing."""
    if not (by_subject := {event.subject: event for event in events}):
        return []
    query = sa.select(_event.subject).filter_by(alert_key=alert.key)
    known = set(connection.scalars(query.where(among(connection, _event.subject, [*by_subject]))))
    return [event for subject, event in by_subject.items() if subject not in known]


def newest_event(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(_event.key))) or 0


def latest_events(
    connection: Connection, alert_key: int, limit: int, message_key: int | None = None
) -> tuple[int, list[AlertEvent]]:
    """Count an alert's events, or those of one message, and return the latest."""
    chosen = _event.message_key != Untold.COUNTED.value
    if message_key is not None:
        chosen = _event.message_key == message_key
    query = sa.select(*_event[AlertEvent._fields]).where(_event.alert_key == alert_key, chosen)
    count = connection.scalar(query.with_only_columns(sa.func.count())) or 0
    latest = query.order_by(_event.key.desc()).limit(limit)
    return count, list(map(AlertEvent._make, connection.execute(latest)))


def forget_old(connection: Connection, now: int) -> None:
    old = now - KEPT_SECONDS
    unsent = sa.select(alert_messages.c.key).where(alert_messages.c.due_at.is_not(None))
    is_settled = (_event.message_key != Untold.WAITING.value) & _event.message_key.not_in(unsent)
    connection.execute(alert_events.delete().where(_event.at < old, is_settled))
    message = alert_messages.c
    connection.execute(
        alert_messages.delete().where(message.created_at < old, message.due_at.is_(None))
    )
