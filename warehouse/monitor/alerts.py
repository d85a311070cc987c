"""Stores, lists and removes alerts."""

from dataclasses import dataclass, replace
from functools import lru_cache

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.monitor.rules import MOST_ALERTS, AlertRule, checked_alert_name
from nextpoll.stories.queries import Query, parse_query
from warehouse.database import Connection, storable, upsert
from warehouse.datasets import lock_dataset
from warehouse.feeds.changes import newest_change
from warehouse.feeds.finding import find_feed, tag_in
from warehouse.feeds.tags import find_tag
from warehouse.posts import newest_post_key
from warehouse.tables.monitor import alert_cursors, alerts
from warehouse.tables.posts import feeds

rule_of = lru_cache(maxsize=2 * MOST_ALERTS)(AlertRule.from_json)
_IS_SIMPLE = alerts.c.rule.startswith(AlertRule().to_json().partition(",")[0])
_ALERTS = sa.select(alerts).order_by(alerts.c.dataset, alerts.c.name)


@dataclass(frozen=True)
class Alert:
    """A row of ``alerts``, which explains the fields."""

    key: int
    dataset: str
    name: str
    rule: AlertRule
    is_paused: bool
    started_at: int
    after_key: int

    @property
    def query(self) -> Query:
        """Its words alone, without its tags and its feed."""
        return words_of(self.rule.query)


@lru_cache(maxsize=2 * MOST_ALERTS)
def words_of(text: str) -> Query:
    return parse_query(text) if text else Query()


def read_alerts(
    connection: Connection, dataset: str | None = None, key: int | None = None, simple: bool = True
) -> list[Alert]:
    """Without ``simple``, those that only wait for a match are left out: they may be thousands."""
    chosen = {n: value for n, value in (("dataset", dataset), ("key", key)) if value is not None}
    query = _ALERTS.filter_by(**chosen)
    rows = connection.execute(query if simple else query.where(~_IS_SIMPLE)).all()
    return [Alert(own, where, name, rule_of(rule), *rest) for own, where, name, rule, *rest in rows]


def find_alert(connection: Connection, dataset: str, name: str) -> Alert:
    wanted = storable(" ".join(name.split()))
    key = connection.scalar(sa.select(alerts.c.key).filter_by(dataset=dataset, name=wanted))
    if key is None:
        raise NextpollError(
            f"The dataset {dataset} has no alert {name[:100]!r}. See 'nextpoll alert list'."
        )
    return read_alerts(connection, key=key)[0]


def watched_datasets(connection: Connection) -> list[str]:
    """List the datasets with an alert that is not paused."""
    return list(
        connection.scalars(sa.select(alerts.c.dataset).where(~alerts.c.is_paused).distinct())
    )


def save_alert(
    connection: Connection,
    dataset: str,
    name: str,
    rule: AlertRule,
    now: int,
    key: int | None = None,
) -> int:
    """Add an alert, which watches what arrives from now on, or change the one with that ``key``."""
    name = checked_alert_name(name)
    lock_dataset(connection, dataset)
    rule = _resolved(connection, dataset, rule)
    namesake = connection.scalar(sa.select(alerts.c.key).filter_by(dataset=dataset, name=name))
    if namesake not in (None, key):
        raise NextpollError(f"There is already an alert {name!r}. Choose another name.")
    if (
        key is None
        and connection.scalars(sa.select(sa.func.count(alerts.c.key))).one() >= MOST_ALERTS
    ):
        raise NextpollError(f"There are {MOST_ALERTS:,} alerts, which is the limit. Remove some.")
    values = {"name": name, "rule": rule.to_json()}
    if key is None:
        new = {"dataset": dataset, "is_paused": False, **_start(connection, dataset, now)}
        connection.execute(alerts.insert().values(**new, **values))
        return find_alert(connection, dataset, name).key
    ours = alerts.update().filter_by(key=key, dataset=dataset)
    connection.execute(ours.values(**values))
    return key


def _resolved(connection: Connection, dataset: str, rule: AlertRule) -> AlertRule:
    """Check a rule, and name its feed by its id and its tags as the dataset spells them."""
    feed, tags = rule.feed.strip(), list(rule.tags)
    if feed and (tag := tag_in(connection, dataset, feed)) is not None:
        feed, tags = "", [*tags, tag]
    elif feed:
        named = sa.select(feeds.c.feed_id).filter_by(key=find_feed(connection, dataset, feed))
        feed = connection.scalars(named).one()
    spelled = tuple(dict.fromkeys(find_tag(connection, dataset, tag) for tag in tags))
    query = " ".join((storable(rule.query) or "").split())
    words_of(query)
    rule = replace(rule, query=query, feed=feed, tags=spelled)
    rule.check()
    return rule


def _start(connection: Connection, dataset: str, now: int) -> dict[str, int]:
    newest = newest_post_key(connection)
    if dataset not in watched_datasets(connection):  # Nobody has followed its posts meanwhile.
        cursor = {"post_key": newest, "change_key": newest_change(connection, dataset)}
        upsert(connection, alert_cursors, [{"dataset": dataset, **cursor}])
    return {"started_at": now, "after_key": newest}


def set_paused(connection: Connection, alert: Alert, is_paused: bool, now: int) -> None:
    """Pause an alert, or resume it. It does not tell of the posts that came in between."""
    if is_paused != alert.is_paused:
        lock_dataset(connection, alert.dataset)
        start = {} if is_paused else _start(connection, alert.dataset, now)
        ours = alerts.update().filter_by(key=alert.key)
        connection.execute(ours.values(is_paused=is_paused, **start))


def remove_alert(connection: Connection, alert: Alert) -> None:
    lock_dataset(connection, alert.dataset)
    connection.execute(alerts.delete().filter_by(key=alert.key))
