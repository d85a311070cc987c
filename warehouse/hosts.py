"""The hosts with private addresses that a dataset may use."""

from collections.abc import Iterable

import sqlalchemy as sa

from warehouse.database import Connection, insert_rows
from warehouse.datasets import lock_dataset
from warehouse.tables.hosts import allowed_hosts


def allow_hosts(connection: Connection, dataset: str, hosts: Iterable[str]) -> None:
    lock_dataset(connection, dataset)
    rows = [(dataset, host) for host in sorted(set(hosts))]
    insert_rows(connection, allowed_hosts, ("dataset", "host"), rows)


def hosts_allowed(connection: Connection, dataset: str) -> list[str]:
    query = sa.select(allowed_hosts.c.host).where(allowed_hosts.c.dataset == dataset)
    return list(connection.scalars(query))
