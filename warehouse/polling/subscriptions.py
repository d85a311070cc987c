"""WebSub subscriptions, one per feed that has a hub."""

import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from nextpoll.posts import FeedState
from nextpoll.times import DAY, HOUR, MINUTE, WEEK
from warehouse.database import Connection, storable, upsert
from warehouse.polling.schedules import poll_by
from warehouse.tables.polling import schedules, subscriptions
from warehouse.tables.posts import feeds

_RENEWAL_SHARE = 0.8
_FIRST_RETRY = 10 * MINUTE


@dataclass(frozen=True, slots=True)
class Subscription:
    feed_key: int
    token: str
    hub_url: str
    topic_url: str
    request_at: int
    unanswered: int
    error: str | None
    dataset: str
    state: str

    @property
    def wanted(self) -> bool:
        return self.state == FeedState.ACTIVE


_SUBSCRIPTIONS = sa.select(subscriptions, feeds.c.dataset, feeds.c.state).join(feeds)


def want_subscription(
    connection: Connection, feed_key: int, hub: str, topic: str, now: int
) -> None:
    """Note a feed's hub. A new hub or topic is a new subscription, with its own callback."""
    values = {"token": secrets.token_urlsafe(24), "hub_url": hub, "topic_url": topic}
    fresh = {**values, "request_at": now, "unanswered": 0, "error": None}
    moved = (subscriptions.c.hub_url != hub) | (subscriptions.c.topic_url != topic)
    upsert(connection, subscriptions, [{"feed_key": feed_key, **fresh}], only_if=moved)


def due_subscriptions(
    connection: Connection, dataset: str, now: int, limit: int
) -> list[Subscription]:
    query = (
        _SUBSCRIPTIONS.where(feeds.c.dataset == dataset, feeds.c.state == FeedState.ACTIVE.value)
        .where(subscriptions.c.request_at <= now)
        .order_by(subscriptions.c.request_at)
        .limit(limit)
    )
    return [Subscription(**row._mapping) for row in connection.execute(query)]


def note_request(connection: Connection, subscription: Subscription, now: int) -> bool:
    """Note a request before it is sent, as the hub may verify at once. False if another has."""
    wait = min(_FIRST_RETRY << min(subscription.unanswered, 10), DAY)
    statement = (
        subscriptions.update()
        .filter_by(token=subscription.token, request_at=subscription.request_at)
        .values(request_at=now + wait, unanswered=subscription.unanswered + 1)
    )
    return bool(connection.execute(statement).rowcount)


def note_error(connection: Connection, subscription: Subscription, error: str) -> None:
    _change(connection, subscription, error=storable(error))


def note_lease(connection: Connection, subscription: Subscription, seconds: int, now: int) -> None:
    renewal = now + int(seconds * _RENEWAL_SHARE)
    _change(connection, subscription, request_at=renewal, unanswered=0, error=None)
    schedule = schedules.update().filter_by(feed_key=subscription.feed_key)
    connection.execute(schedule.values(pushed_until=now + seconds))


def note_denial(connection: Connection, subscription: Subscription, reason: str, now: int) -> None:
    """Let polling take over within the hour, and ask the hub again in a week."""
    _change(connection, subscription, request_at=now + WEEK, unanswered=0, error=storable(reason))
    schedule = schedules.update().filter_by(feed_key=subscription.feed_key)
    connection.execute(schedule.values(pushed_until=0))
    poll_by(connection, subscription.feed_key, now + HOUR, "its hub stopped pushing")


def subscription_by_token(connection: Connection, token: str) -> Subscription | None:
    query = _SUBSCRIPTIONS.where(subscriptions.c.token == storable(token))
    return next((Subscription(**row._mapping) for row in connection.execute(query)), None)


def subscription_of(connection: Connection, feed_key: int) -> Subscription | None:
    query = _SUBSCRIPTIONS.where(subscriptions.c.feed_key == feed_key)
    return next((Subscription(**row._mapping) for row in connection.execute(query)), None)


def _change(connection: Connection, subscription: Subscription, **values: object) -> None:
    connection.execute(subscriptions.update().filter_by(token=subscription.token).values(values))
