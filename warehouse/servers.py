"""The turns and holds at each server, which all processes share."""

from collections.abc import Mapping
from dataclasses import asdict

import sqlalchemy as sa

from nextpoll.holds import CLOCK_SLACK_SECONDS, Hold
from nextpoll.times import DAY, MINUTE
from warehouse.database import Connection, chunks, insert_rows, upsert
from warehouse.tables.hosts import host_turns, server_holds

# A process books one turn at a time, so one further ahead comes from a clock that was wrong.
_MOST_TURNS_AHEAD = 32
_SET_TURN = host_turns.update().where(host_turns.c.host == sa.bindparam("server"))


def take_turns(connection: Connection, delays: Mapping[str, float], now: float) -> dict[str, float]:
    """Book for each server the earliest time that lies its delay after the last turn booked."""
    turns = {}
    for servers in chunks(sorted(delays)):  # In order, so that two processes cannot deadlock.
        insert_rows(connection, host_turns, ("host", "turn_at"), [(name, 0) for name in servers])
        query = sa.select(host_turns).where(host_turns.c.host.in_(servers))
        for row in connection.execute(query.order_by(host_turns.c.host).with_for_update()):
            following = row.turn_at + delays[row.host]
            latest = now + MINUTE + _MOST_TURNS_AHEAD * delays[row.host]
            turns[row.host] = following if now <= following <= latest else now
    connection.execute(_SET_TURN, [{"server": name, "turn_at": at} for name, at in turns.items()])
    return turns


def save_hold(connection: Connection, hold: Hold) -> None:
    """Store a hold, unless one of the same kind lasts longer."""
    is_shorter = server_holds.c.held_until < hold.held_until
    upsert(connection, server_holds, [asdict(hold)], only_if=is_shorter)


def holds_at(connection: Connection, now: int) -> list[Hold]:
    """Return the holds that are in force, the longest last."""
    query = sa.select(server_holds).where(server_holds.c.held_until > now)
    return [Hold(**row._mapping) for row in connection.execute(query.order_by("held_until"))]


def rebase_holds(connection: Connection, now: int) -> list[Hold]:
    """Let the holds that were set under a fast clock begin now, and return all in force."""
    stored = server_holds.c
    ahead = server_holds.update().where(stored.set_at > now + CLOCK_SLACK_SECONDS)
    connection.execute(ahead.values(held_until=stored.held_until - stored.set_at + now, set_at=now))
    return holds_at(connection, now)


def lift_own_holds(connection: Connection) -> None:
    """End the holds that no server asked for."""
    connection.execute(server_holds.delete().where(~server_holds.c.firm))


def forget_old(connection: Connection, now: int) -> None:
    """Delete the turns and holds that have been over for a day."""
    connection.execute(host_turns.delete().where(host_turns.c.turn_at < now - DAY))
    connection.execute(server_holds.delete().where(server_holds.c.held_until < now - DAY))
