"""Turns at each host, shared by all workers, and the private hosts that a dataset may use."""

from collections.abc import Iterable

import sqlalchemy as sa

from warehouse.database import Connection, insert, insert_rows
from warehouse.datasets import lock_dataset
from warehouse.tables.hosts import allowed_hosts, host_turns

# Workers book only a few turns ahead, so a later one comes from a clock that was wrong.
_MOST_TURNS_AHEAD = 1000


def take_turn(connection: Connection, host: str, delay: float, now: float) -> float:
    """Book the earliest time to send that lies ``delay`` after every turn booked before."""
    following = host_turns.c.turn_at + delay
    turn = sa.case((following.between(now, now + _MOST_TURNS_AHEAD * delay), following), else_=now)
    statement = (
        insert(connection, host_turns)
        .values(host=host, turn_at=now)
        .on_conflict_do_update(index_elements=["host"], set_={"turn_at": turn})
        .returning(host_turns.c.turn_at)
    )
    return float(connection.execute(statement).scalar_one())


def forget_turns(connection: Connection, before: float) -> None:
    connection.execute(host_turns.delete().where(host_turns.c.turn_at < before))


def allow_hosts(connection: Connection, dataset: str, hosts: Iterable[str]) -> None:
    lock_dataset(connection, dataset)
    rows = [(dataset, host) for host in sorted(set(hosts))]
    insert_rows(connection, allowed_hosts, ("dataset", "host"), rows)


def hosts_allowed(connection: Connection, dataset: str) -> list[str]:
    query = sa.select(allowed_hosts.c.host).where(allowed_hosts.c.dataset == dataset)
    return list(connection.scalars(query))
