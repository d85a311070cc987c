"""The record of requests and money spent, which all workers share."""

from dataclasses import asdict
from typing import NamedTuple

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.polling.health import Quota
from nextpoll.quotas import Bucket, Limit
from nextpoll.times import DAY
from warehouse.database import Connection, insert, record_from, upsert
from warehouse.tables.collection import quota_buckets, quota_requests, quota_spending

_END_OF_TIME = 2**53


class BucketName(NamedTuple):
    platform: str
    scope: str
    bucket: str


def spend(
    connection: Connection, platform: str, at: float, requests: int = 0, microdollars: int = 0
) -> None:
    """Add to a day's spending, and keep the platform's other spenders out until commit."""
    day = {"platform": platform, "day_at": int(at // DAY * DAY)}
    amounts = {"requests": requests, "microdollars": microdollars}
    upsert(connection, quota_spending, [day | amounts], adds=True)


def spent_between(connection: Connection, platform: str, start: int, end: float) -> tuple[int, int]:
    """Return the requests and microdollars of the UTC days that begin in this period."""
    spent = quota_spending.c
    query = sa.select(sa.func.sum(spent.requests), sa.func.sum(spent.microdollars)).where(
        spent.platform == platform, spent.day_at >= start, spent.day_at < min(end, _END_OF_TIME)
    )
    requests, microdollars = connection.execute(query).one()
    return int(requests or 0), int(microdollars or 0)


def load_buckets(connection: Connection, platform: str, scope: str) -> dict[str, Bucket]:
    stored = quota_buckets.c
    query = sa.select(quota_buckets).where(stored.platform == platform, stored.scope == scope)
    return {row.bucket: record_from(Bucket, row) for row in connection.execute(query)}


def save_bucket(connection: Connection, name: BucketName, bucket: Bucket) -> None:
    upsert(connection, quota_buckets, [name._asdict() | asdict(bucket)])


def count_request(
    connection: Connection, name: BucketName, limit: Limit, now: float, requests: int = 1
) -> None:
    counted = quota_requests.c
    connection.execute(quota_requests.delete().where(*_of(name), counted.frees_at <= now))
    connection.execute(
        insert(connection, quota_requests)
        .values(**name._asdict(), frees_at=limit.frees_at(now), requests=max(requests, 0))
        .on_conflict_do_update(
            index_elements=[*name._fields, "frees_at"],
            set_={"requests": counted.requests + requests},
        )
    )


def forget_requests(connection: Connection, name: BucketName) -> None:
    connection.execute(quota_requests.delete().where(*_of(name)))


def requests_counted(
    connection: Connection, name: BucketName, now: float, latest: float = _END_OF_TIME
) -> tuple[int, int]:
    """Return how many requests still count, and when the first of them will not.

    One sent now would count until ``latest``. Any that count longer met a wrong clock.
    """
    counted = quota_requests.c
    query = sa.select(sa.func.sum(counted.requests), sa.func.min(counted.frees_at)).where(
        *_of(name), counted.frees_at > now, counted.frees_at <= latest + CLOCK_SLACK_SECONDS
    )
    requests, frees_at = connection.execute(query).one()
    return int(requests or 0), int(frees_at or 0)


def quota_use(connection: Connection, now: float) -> list[Quota]:
    """Return every limit that has been drawn on."""
    stored = quota_buckets.c
    query = sa.select(quota_buckets).where(stored.allowed > 0).order_by(*quota_buckets.primary_key)
    found = []
    for row in connection.execute(query).all():
        name = BucketName(row.platform, row.scope, row.bucket)
        used, frees_at = requests_counted(connection, name, now)
        remaining, resets_at = max(0, row.allowed - used), frees_at or None
        if row.blocked_until > now:
            remaining, resets_at = 0, row.blocked_until
        elif row.remaining is not None and row.reset_at > now:
            remaining, resets_at = max(0, row.remaining), row.reset_at
        found.append(
            Quota(
                **name._asdict(),
                allowed=row.allowed,
                used=used,
                remaining=remaining,
                resets_at=resets_at,
            )
        )
    return found


def _of(name: BucketName) -> list[sa.ColumnElement[bool]]:
    return [quota_requests.c[column] == value for column, value in name._asdict().items()]
