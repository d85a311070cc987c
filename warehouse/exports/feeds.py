import json
from collections.abc import Iterator
from typing import Any

import polars as pl
import sqlalchemy as sa

from nextpoll.scheduling.plan import DEFAULT_POLICY
from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.feeds.tags import tags_by_feed
from warehouse.polling.health import NEXT_POLL_AT
from warehouse.study.plans import read_plan
from warehouse.tables.polling import schedules
from warehouse.tables.posts import feeds
from warehouse.workspace import Workspace

_PLANNED = ("feed_id", "platform", "policy", "next_poll_at")
_OWN = ("state", "title", "source")
_READING = ("full_text", "reading", "selector", "notes")


def _rows(connection: Connection, dataset: str) -> Iterator[tuple[Any, ...]]:
    plan = read_plan(Workspace.from_environment().artifacts, dataset)
    assigned = plan.assigned if plan else {}
    query = (
        sa.select(feeds.c.feed_id, feeds.c.platform, schedules.c.fixed_policy, NEXT_POLL_AT)
        .add_columns(*feeds.c[_OWN], schedules.c.polled_at)
        .add_columns(sa.func.coalesce(schedules.c.failures, 0), schedules.c.error)
        .add_columns(*feeds.c[_READING], feeds.c.key)
        .outerjoin_from(feeds, schedules)
        .where(feeds.c.dataset == dataset)
        .order_by(feeds.c.feed_id)
    )
    tags = tags_by_feed(connection, dataset)
    for feed_id, platform, policy, *rest, key in connection.execute(query):
        policy = policy or assigned.get(feed_id, DEFAULT_POLICY)
        yield feed_id, platform, policy, *rest, json.dumps(tags.get(key, []))


EXPORT = Export(
    description="One row per feed, with its policy and its next poll.",
    columns=(*_PLANNED, *_OWN, "polled_at", "failures", "error", *_READING, "tags"),
    types={"failures": int, "full_text": bool},
    lists={"tags": pl.List(pl.String)},
    rows=_rows,
    personal=("feed_id", "title", "source", "error", "notes"),
)
