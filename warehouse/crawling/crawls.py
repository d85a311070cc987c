"""Crawls and their passes, and the lease that lets one process at a time write a crawl."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Ending, Reason, UrlState
from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from warehouse.database import Connection, insert, record_from
from warehouse.holders import lease_holds, this_process
from warehouse.tables.crawling import (
    crawl_passes,
    crawl_urls,
    crawls,
    links,
    page_feeds,
    page_observations,
    pages,
)

LEASE_SECONDS = 90


class CrawlBusyError(NextpollError):
    """Another process is running this crawl."""


@dataclass(frozen=True, slots=True)
class Crawl:
    """A crawl with its latest pass, which is 0 before the first."""

    key: int
    kind: str
    name: str
    arguments: dict[str, Any]
    pass_number: int
    started_at: int | None
    ended_at: int | None
    ending: str | None
    checkpoint: dict[str, Any]
    holder: str | None
    held_until: float | None

    def is_running(self, now: float) -> bool:
        return lease_holds(self.holder, self.held_until, now, LEASE_SECONDS)

    @property
    def tried_at(self) -> float:
        """The time at which the last pass began or, if it did not end, at which it last wrote."""
        return (self.started_at or 0) if self.ending else (self.held_until or 0) - LEASE_SECONDS


def list_crawls(
    connection: Connection, kind: CrawlKind | None = None, name: str | None = None
) -> list[Crawl]:
    others = crawl_passes.alias()
    latest = sa.select(sa.func.max(others.c.pass_number)).where(others.c.crawl_key == crawls.c.key)
    joined = (crawl_passes.c.crawl_key == crawls.c.key) & (
        crawl_passes.c.pass_number == latest.correlate(crawls).scalar_subquery()
    )
    query = (
        sa.select(crawls, crawl_passes)
        .select_from(crawls.outerjoin(crawl_passes, joined))
        .where(*(crawls.c[column] == v for column, v in (("kind", kind), ("name", name)) if v))
        .order_by(crawls.c.kind, crawls.c.name)
    )
    return [
        replace(
            record_from(Crawl, row),
            arguments=json.loads(row.arguments),
            pass_number=row.pass_number or 0,
            checkpoint=json.loads(row.checkpoint or "{}"),
        )
        for row in connection.execute(query)
    ]


def find_crawl(connection: Connection, kind: CrawlKind, name: str) -> Crawl | None:
    return next(iter(list_crawls(connection, kind, name)), None)


def started_crawl(connection: Connection, kind: CrawlKind, name: str) -> Crawl:
    """Return a sample or a topic that has been run, or say how to start it."""
    crawl = find_crawl(connection, kind, name)
    if crawl is None or not crawl.pass_number:
        how = (
            f"Run 'nextpoll focus --relevant FILE --irrelevant FILE --name {name}'."
            if kind is CrawlKind.TOPIC
            else f"Run 'nextpoll crawl URL --name {name}'."
        )
        raise NextpollError(f"There is no {kind} {name!r}. {how}")
    return crawl


def last_arguments(connection: Connection, kind: CrawlKind, name: str) -> dict[str, Any]:
    crawl = find_crawl(connection, kind, name)
    return crawl.arguments if crawl else {}


def crawl_names(connection: Connection) -> list[str]:
    """List the names of crawls, sites and topics, and one that they share also as ``kind.name``."""
    return sorted(_by_name(connection))


def crawl_named(connection: Connection, name: str) -> Crawl:
    """Return the crawl, site or topic of this name. If several share it, the one run last."""
    return _by_name(connection)[name]


def _by_name(connection: Connection) -> dict[str, Crawl]:
    named = (crawl for crawl in list_crawls(connection) if crawl.kind != CrawlKind.DIRECTORY)
    everything = sorted(named, key=lambda crawl: crawl.held_until or 0)
    latest = {crawl.name: crawl for crawl in everything}
    shared = {crawl.name for crawl in everything if latest[crawl.name] is not crawl}
    return {f"{each.kind}.{each.name}": each for each in everything if each.name in shared} | latest


def acquire_crawl(connection: Connection, kind: CrawlKind, name: str) -> Crawl:
    """Create the crawl if need be, and lease it to this process."""
    now = time.time()
    identity = {"kind": kind.value, "name": checked_name(name)}
    connection.execute(
        insert(connection, crawls).values(arguments="{}", **identity).on_conflict_do_nothing()
    )
    connection.execute(sa.select(crawls.c.key).filter_by(**identity).with_for_update())
    (crawl,) = list_crawls(connection, kind, name)
    if crawl.is_running(now) and crawl.holder != this_process():
        raise CrawlBusyError(
            f"The {kind} {name!r} is being fetched by another process. Wait for it to end, or "
            f"choose another name. If its machine went down, try again in {LEASE_SECONDS} seconds."
        )
    lease = {"holder": this_process(), "held_until": now + LEASE_SECONDS}
    connection.execute(crawls.update().where(crawls.c.key == crawl.key).values(lease))
    return crawl


def renew_lease(connection: Connection, crawl_key: int) -> None:
    """Extend the lease, or fail if another process has taken it. Each write starts with this."""
    renewal = _if_held(crawl_key).values(held_until=time.time() + LEASE_SECONDS)
    if not connection.execute(renewal).rowcount:
        raise CrawlBusyError(
            "Another process took this crawl over while this one was stalled. Let that one finish."
        )


def release_crawl(connection: Connection, crawl_key: int) -> None:
    connection.execute(_if_held(crawl_key).values(holder=None))


def _if_held(crawl_key: int) -> sa.Update:
    return crawls.update().where(crawls.c.key == crawl_key, crawls.c.holder == this_process())


def save_arguments(connection: Connection, crawl_key: int, arguments: Mapping[str, Any]) -> None:
    connection.execute(
        crawls.update().where(crawls.c.key == crawl_key).values(arguments=json.dumps(arguments))
    )


def start_pass(connection: Connection, crawl_key: int, now: int) -> int:
    """Start a pass and return its number. Pages stay, and URLs are held back until reached."""
    earlier = sa.select(sa.func.count()).where(crawl_passes.c.crawl_key == crawl_key)
    pass_number = connection.execute(earlier).scalar_one() + 1
    connection.execute(
        crawl_passes.insert().values(
            crawl_key=crawl_key, pass_number=pass_number, started_at=now, checkpoint="{}"
        )
    )
    unreached = {"state": UrlState.HELD.value, "reason": Reason.NOT_REACHED.value, "detail": None}
    connection.execute(
        crawl_urls.update().where(crawl_urls.c.crawl_key == crawl_key).values(unreached)
    )
    return pass_number


def save_pass(
    connection: Connection,
    crawl_key: int,
    pass_number: int,
    checkpoint: Mapping[str, Any],
    ending: Ending | None = None,
    ended_at: int | None = None,
) -> None:
    connection.execute(
        crawl_passes.update()
        .where(crawl_passes.c.crawl_key == crawl_key, crawl_passes.c.pass_number == pass_number)
        .values(checkpoint=json.dumps(checkpoint), ending=ending, ended_at=ended_at)
    )


def clear_crawl(connection: Connection, crawl_key: int) -> None:
    """Delete all that the crawl has found."""
    for table in (page_feeds, page_observations, links, pages, crawl_urls, crawl_passes):
        connection.execute(table.delete().where(table.c.crawl_key == crawl_key))
