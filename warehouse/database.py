"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from nextpoll.errors import NextpollError
from warehouse.errors import explained
from warehouse.migrations.upgrade import upgrade

Connection = sa.Connection
Item = TypeVar("Item")

BUSY_TIMEOUT_SECONDS = 120
_VALUES_PER_STATEMENT = 500
# About where SQLite starts its write-ahead log again by itself.
_LARGE_LOG_BYTES = 4 * 2**20
# The first with the FILTER clause. No statement uses RETURNING, which came with 3.35.
_OLDEST_SQLITE = (3, 30)
# Without these, a PostgreSQL server that vanishes unannounced is waited for for hours.
_POSTGRES_TIMEOUTS = {"connect_timeout": 15, "keepalives_idle": 30, "tcp_user_timeout": 60_000}


class Database:
    """The warehouse. What its transactions raise is sorted by ``warehouse.errors``."""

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
        """Open a transaction that sees one state of the warehouse and blocks no writer."""
        with _explaining(), self.engine.connect() as connection:
            if is_sqlite(connection):
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, wait_seconds: float | None = None) -> Iterator[Connection]:
        """Open a transaction that commits whole or not at all. Keep it short.

        SQLite runs one at a time, and this waits ``wait_seconds`` for its turn. PostgreSQL does
        not, so lock the rows that you read in order to change them (``with_for_update``, which
        SQLite ignores).
        """
        with _explaining(), self.engine.begin() as connection:
            if is_sqlite(connection):
                _take_write_lock(connection, wait_seconds or BUSY_TIMEOUT_SECONDS)
            yield connection

    def close(self) -> None:
        """Disconnect, and give back the space that a large transaction took in SQLite's log."""
        with suppress(OSError, sa.exc.DBAPIError):  # Others may be at work, and will do it later.
            log = Path(f"{self.engine.url.database}-wal")
            if self.engine.dialect.name == "sqlite" and log.stat().st_size > _LARGE_LOG_BYTES:
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA busy_timeout=200")
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        self.engine.dispose()


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        if mistake := explained(error):
            raise mistake from None
        raise


def _take_write_lock(connection: Connection, wait_seconds: float) -> None:
    # A deferred transaction that reads first fails at once, without waiting, when another
    # writer got in between.
    if connection.info.get("wait_seconds") != wait_seconds:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={wait_seconds * 1000:.0f}")
        connection.info["wait_seconds"] = wait_seconds
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def chunks(values: Iterable[Item]) -> Iterator[list[Item]]:
    """Split values into lists that are short enough for one statement."""
    rest = iter(values)
    while chunk := list(islice(rest, _VALUES_PER_STATEMENT)):
        yield chunk


def record_from(kind: type[Item], row: sa.Row[*tuple[Any, ...]]) -> Item:
    """Make a dataclass of the row's columns that have the names of its fields."""
    values = row._mapping
    return kind(**{name: values[name] for name in kind.__dataclass_fields__})  # type: ignore[attr-defined]


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert(connection: Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """Return an INSERT that has ``on_conflict_do_nothing`` and ``on_conflict_do_update``."""
    return sqlite.insert(table) if is_sqlite(connection) else postgresql.insert(table)


def upsert(
    connection: Connection,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    only_if: sa.ColumnElement[bool] | None = None,
    adds: bool = False,
) -> None:
    """Insert rows that name the same columns, or update those whose primary key is stored.

    ``only_if`` is a condition on the stored row, without which it stays as it is. With ``adds``,
    the values are added to the stored ones.
    """
    if rows:
        dialect = sqlite if is_sqlite(connection) else postgresql
        connection.execute(_upsert(dialect, table, tuple(rows[0]), only_if, adds), rows)


@lru_cache(maxsize=128)  # Building the statement takes longer than running it.
def _upsert(
    dialect: Any, table: sa.Table, names: Sequence[str], only_if: Any, adds: bool
) -> sa.Executable:
    statement, key = dialect.insert(table), table.primary_key
    latest = {name: statement.excluded[name] for name in names if name not in key.columns}
    if adds:
        latest = {name: table.c[name] + value for name, value in latest.items()}
    updating: sa.Executable = statement.on_conflict_do_update(
        index_elements=key, set_=latest, where=only_if
    )
    return updating


def insert_rows(
    connection: Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    replace: bool = False,
) -> int:
    """Insert rows in order and count them. One whose key exists is skipped, unless ``replace``.

    It goes straight to the driver, five times faster than Core, so values must be plain
    numbers, strings and bytes.
    """
    quote = connection.dialect.identifier_preparer.quote
    slots = f"({','.join([_slot(connection)] * len(columns))})"
    head = f"INSERT INTO {quote(table.name)} ({','.join(map(quote, columns))}) VALUES "
    conflict, inserted = "DO NOTHING", 0
    if replace:
        keys = [quote(column.name) for column in table.primary_key]
        others = (f"{name} = excluded.{name}" for name in map(quote, columns) if name not in keys)
        conflict = f"({','.join(keys)}) DO UPDATE SET {','.join(others)}"
    for chunk in chunks(rows):
        statement = f"{head}{','.join([slots] * len(chunk))} ON CONFLICT {conflict}"
        inserted += connection.exec_driver_sql(statement, (*chain.from_iterable(chunk),)).rowcount
    return inserted


def update_rows(
    connection: Connection, table: sa.Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Update each row, which its first column finds. Values must be as for ``insert_rows``."""
    quote, slot = connection.dialect.identifier_preparer.quote, _slot(connection)
    key, *others = (f"{quote(column)} = {slot}" for column in columns)
    if rows:
        statement = f"UPDATE {quote(table.name)} SET {','.join(others)} WHERE {key}"
        connection.exec_driver_sql(statement, [(*row[1:], row[0]) for row in rows])


def _slot(connection: Connection) -> str:
    return "?" if is_sqlite(connection) else "%s"


def rows_by_name(result: sa.Result[Any]) -> list[dict[str, Any]]:
    """Return rows as dictionaries, several times faster than ``Result.mappings``."""
    names = [str(name) for name in result.keys()]  # noqa: SIM118
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def storable(text: str | None) -> str | None:
    """Remove NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 refuses."""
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
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise NextpollError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and nextpoll needs 3.30 or "
                "newer. Use a newer Python, or PostgreSQL."
            )
        engine = sa.create_engine(parsed, connect_args={"timeout": BUSY_TIMEOUT_SECONDS})
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if parsed.get_backend_name() not in ("postgresql", "postgres"):
        raise NextpollError(
            "NEXTPOLL_DATABASE_URL is not a database URL. "
            "Write it as postgresql://USER:PASSWORD@HOST/DATABASE, or unset it for SQLite."
        )
    try:
        return sa.create_engine(
            parsed.set(drivername="postgresql+psycopg2"),
            pool_pre_ping=True,
            connect_args={k: v for k, v in _POSTGRES_TIMEOUTS.items() if k not in parsed.query},
        )
    except ImportError:
        raise NextpollError(
            "PostgreSQL needs a driver that is not installed. Install nextpoll's 'scale' extra."
        ) from None


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # We issue BEGIN ourselves.
    # Without a limit, the write-ahead log stays as large as the largest transaction ever was.
    limits = ("cache_size=-32000", f"journal_size_limit={_LARGE_LOG_BYTES}")
    for pragma in ("synchronous=NORMAL", "foreign_keys=ON", *limits):
        connection.execute(f"PRAGMA {pragma}")
