"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nextpoll.errors import NextpollError
from warehouse.migrations.upgrade import upgrade

Connection = sa.Connection

BUSY_TIMEOUT_SECONDS = 120
_ROWS_PER_STATEMENT = 500


class Database:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine

    @classmethod
    def open(cls, url: str) -> "Database":
        """Connect, and bring the schema up to date."""
        database = cls(_engine(url))
        try:
            upgrade(database.engine)
        except sa.exc.DatabaseError as error:
            cause = " ".join(str(error.orig).split())
            raise NextpollError(
                f"Cannot open the warehouse at {database.engine.url}: {cause}. "
                "Check NEXTPOLL_HOME and NEXTPOLL_DATABASE_URL."
            ) from None
        return database

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one state of the warehouse and blocks no writer."""
        with self.engine.connect() as connection:
            if is_sqlite(connection):
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits whole or not at all. Keep it short.

        SQLite runs one at a time. PostgreSQL does not, so lock the rows that you read in order
        to change them (``with_for_update``, which SQLite ignores).
        """
        with self.engine.begin() as connection:
            if is_sqlite(connection):
                # A deferred transaction that reads first fails at once, without waiting,
                # when another writer got in between.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert(connection: Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has ``on_conflict_do_nothing`` and ``on_conflict_do_update``."""
    return sqlite.insert(table) if is_sqlite(connection) else postgresql.insert(table)


def insert_rows(
    connection: Connection, table: sa.Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> int:
    """Insert in order, skip rows whose key exists, and count the new ones.

    It goes straight to the driver, five times faster than Core, so values must be plain
    numbers, strings and bytes.
    """
    quote = connection.dialect.identifier_preparer.quote
    slots = f"({','.join(['?' if is_sqlite(connection) else '%s'] * len(columns))})"
    head = f"INSERT INTO {quote(table.name)} ({','.join(map(quote, columns))}) VALUES "
    inserted = 0
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        chunk = rows[start : start + _ROWS_PER_STATEMENT]
        statement = f"{head}{','.join([slots] * len(chunk))} ON CONFLICT DO NOTHING"
        inserted += connection.exec_driver_sql(statement, (*chain.from_iterable(chunk),)).rowcount
    return inserted


def storable(text: str | None) -> str | None:
    """Text without NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 does."""
    if text is None:
        return None
    text = text.replace("\0", "")
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _engine(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = sa.make_url("invalid://")
    if parsed.get_backend_name() == "sqlite":
        engine = sa.create_engine(parsed, connect_args={"timeout": BUSY_TIMEOUT_SECONDS})
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise NextpollError(
            "NEXTPOLL_DATABASE_URL is not a database URL. "
            "Write it as postgresql://USER:PASSWORD@HOST/DATABASE, or unset it for SQLite."
        )
    try:
        return sa.create_engine(parsed.set(drivername="postgresql+psycopg2"), pool_pre_ping=True)
    except ImportError:
        raise NextpollError(
            "PostgreSQL needs a driver that is not installed. Install nextpoll's 'scale' extra."
        ) from None


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # We issue BEGIN ourselves.
    for pragma in ("synchronous=NORMAL", "foreign_keys=ON", "cache_size=-32000"):
        connection.execute(f"PRAGMA {pragma}")
