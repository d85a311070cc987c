"""Keeps a dataset's scheduler in the warehouse, and lends it out with one feed at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import sqlalchemy as sa

from nextpoll.polling.terms import PollingTerms
from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.followed import Followed
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.scheduling.scheduler import Scheduler
from warehouse.database import Connection, record_from, upsert
from warehouse.datasets import lock_dataset
from warehouse.tables.scheduling import scheduler_feeds, schedulers


@contextmanager
def scheduler_for(
    connection: Connection, dataset: str, feed_id: str, terms: PollingTerms
) -> Iterator[Scheduler]:
    """Yield the scheduler with this feed in it, if it is known, and store what becomes of both."""
    lock_dataset(connection, dataset)
    feed = {"dataset": dataset, "feed_id": feed_id}
    row = connection.execute(sa.select(schedulers).filter_by(dataset=dataset)).first()
    record = connection.scalar(sa.select(scheduler_feeds.c.record).filter_by(**feed))
    others = (row.feed_count if row else 0) - (record is not None)
    budget = terms.budget(record_from(Budget, row) if row else None)
    scheduler = Scheduler.resumed(terms.named(DEFAULT_POLICY), budget, others, terms.holds_budget)
    if record is not None:
        scheduler.put(feed_id, Followed.from_record(json.loads(record)))
    yield scheduler
    if feed_id in scheduler:
        saved = json.dumps(scheduler.get(feed_id).to_record())
        upsert(connection, scheduler_feeds, [{**feed, "record": saved}])
    else:
        connection.execute(scheduler_feeds.delete().filter_by(**feed))
    totals = {"dataset": dataset, "feed_count": others + len(scheduler), **asdict(budget)}
    upsert(connection, schedulers, [totals])
