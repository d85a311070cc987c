"""The pollers at work on a dataset. Each holds its claimed feeds under one lease."""

import sqlalchemy as sa

from nextpoll.times import MINUTE
from warehouse.database import Connection, upsert
from warehouse.holders import lease_holds
from warehouse.tables.polling import pollers, schedules
from warehouse.tables.watching import probe_groups, streams

LEASE_SECONDS = 5 * MINUTE

_FREEING: dict[sa.Table, sa.Update | sa.Delete] = {
    schedules: schedules.update().values(holder=None),
    probe_groups: probe_groups.update().values(holder=None),
    streams: streams.update().values(holder=None),
    pollers: pollers.delete(),
}


def renew_leases(connection: Connection, dataset: str, holder: str, now: int) -> None:
    """Renews this poller's lease, and frees the feeds of every poller whose lease has ended."""
    upsert(connection, pollers, [{"holder": holder, "dataset": dataset, "seen_at": now}])
    living = living_pollers(connection, dataset, now)
    for table, statement in _FREEING.items():
        ended = table.c.holder.is_not(None), table.c.holder.not_in(living)
        connection.execute(statement.where(table.c.dataset == dataset, *ended))


def living_pollers(connection: Connection, dataset: str, now: int) -> list[str]:
    rows = connection.execute(sa.select(pollers).filter_by(dataset=dataset))
    return [
        r.holder
        for r in rows
        if lease_holds(r.holder, r.seen_at + LEASE_SECONDS, now, LEASE_SECONDS)
    ]


def dismiss(connection: Connection, dataset: str, holder: str) -> None:
    """Frees all feeds of a poller that has ended."""
    for statement in _FREEING.values():
        connection.execute(statement.filter_by(dataset=dataset, holder=holder))
