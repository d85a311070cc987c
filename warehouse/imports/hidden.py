"""Stores an import in many short transactions, and yet all at once for whoever reads.

One long transaction would keep a poller out for minutes. So the import's rows are committed as
they come, but hidden: its posts have keys far above all others, which ``IS_STORED`` leaves out, and
its new feeds and its files belong to ``HIDDEN_DATASET``. One last transaction reveals them. Later
posts get still higher keys, so keys rise in the order in which posts come into view, and a reader
that follows them as a cursor misses none.

What a killed import leaves stays hidden, and the next import deletes it.
"""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from warehouse.database import Connection, Database, insert, is_sqlite
from warehouse.datasets import HIDDEN_DATASET, keep_writers_out
from warehouse.errors import DiskFullError
from warehouse.holders import lease_holds, this_process
from warehouse.reading.sources import Warn
from warehouse.tables.imports import imported_files, skipped_rows, unfinished_import
from warehouse.tables.monitor import imported_spans
from warehouse.tables.posts import datasets, feeds, posts

TURN_SECONDS = 1.0
ROWS_AT_A_TIME = 10_000
# SQLite keeps no queue: a writer that waits for the lock looks again every 100 ms.
_PAUSE_SECONDS = 0.11
_LEASE_SECONDS = 300
_CACHE_BYTES = 2**25
_KEYS_LEFT_FOR_OTHERS = 10**9
_POST_SEQUENCE = sa.func.pg_get_serial_sequence(posts.name, posts.c.key.name)


class HiddenImport:
    """The warehouse's one unfinished import, while this process holds its lease."""

    def __init__(self, database: Database, row: sa.Row[Any]) -> None:
        self._database = database
        self._dataset: str = row.dataset
        self._token: str = row.token
        self._first_key: int = row.first_hidden_key
        self._next_key: int = row.first_hidden_key
        self._transaction = ExitStack()
        self._connection: Connection | None = None
        self._turn_ends = 0.0

    def turn(self) -> Connection:
        """Give a transaction for the next few rows. Other writers get their turn every second."""
        if self._connection is not None and time.monotonic() >= self._turn_ends:
            pause = _PAUSE_SECONDS if is_sqlite(self._connection) else 0
            self._commit()
            time.sleep(pause)
        if self._connection is None:
            self._connection = self._transaction.enter_context(self._database.write())
            keep_writers_out(self._connection, self._dataset)
            self._renew(self._connection)
            # PostgreSQL queues those who wait, so short turns cost nothing there.
            seconds = TURN_SECONDS if is_sqlite(self._connection) else TURN_SECONDS / 5
            self._turn_ends = time.monotonic() + seconds
        return self._connection

    def take_keys(self, count: int) -> int:
        """Reserve keys for that many posts, and return the first."""
        self._next_key += count
        return self._next_key - count

    def reveal(self, connection: Connection) -> None:
        """Make everything part of the dataset, and commit. It replaces the same files' records."""
        connection.execute(
            feeds.update().filter_by(dataset=HIDDEN_DATASET).values(dataset=self._dataset)
        )
        files = imported_files.c
        new = sa.select(files.file).filter_by(dataset=HIDDEN_DATASET).correlate(None)
        both = files.dataset.in_([HIDDEN_DATASET, self._dataset]) & files.file.in_(new)
        swapped = sa.case((files.dataset == HIDDEN_DATASET, self._dataset), else_=HIDDEN_DATASET)
        connection.execute(imported_files.update().where(both).values(dataset=swapped))
        if not is_sqlite(connection):  # Unlike setval, this is undone if the commit fails.
            sequence = connection.scalar(sa.select(_POST_SEQUENCE))
            connection.exec_driver_sql(f"ALTER SEQUENCE {sequence} RESTART WITH {self._next_key}")
        if self._next_key > self._first_key:
            span = {"first_key": self._first_key, "last_key": self._next_key - 1}
            connection.execute(imported_spans.insert().values(span))
        beyond = self._next_key + _KEYS_LEFT_FOR_OTHERS
        connection.execute(
            unfinished_import.update().values(
                first_hidden_key=beyond, last_given_key=self._next_key
            )
        )
        self._commit()

    def clear(self) -> None:
        """Delete whatever is still hidden, and make way for the next import."""
        first_hidden = sa.select(unfinished_import.c.first_hidden_key).scalar_subquery()
        files = sa.select(imported_files.c.key).filter_by(dataset=HIDDEN_DATASET)
        with self.rolling_back():
            self._delete(posts, posts.c.key >= first_hidden)
            self._delete(skipped_rows, skipped_rows.c.file_key.in_(files))
            self._delete(feeds, feeds.c.dataset == HIDDEN_DATASET)
            connection = self.turn()
            connection.execute(datasets.delete().filter_by(name=HIDDEN_DATASET))
            connection.execute(unfinished_import.delete())
            self._commit()

    @contextmanager
    def rolling_back(self) -> Iterator[None]:
        """End the present transaction with the block, as ``Database.write`` would."""
        try:
            with self._transaction:
                yield
        finally:
            self._connection = None

    def _commit(self) -> None:
        if self._connection is not None and is_sqlite(self._connection):
            _check_room(self._connection)
        self._connection = None
        self._transaction.close()

    def _renew(self, connection: Connection) -> None:
        ours = unfinished_import.update().filter_by(token=self._token)
        if not connection.execute(ours.values(leased_until=_lease_end())).rowcount:
            raise NextpollError(
                "This import stood still for so long that another took its place. Repeat it."
            )

    def _delete(self, table: sa.Table, hidden: sa.ColumnElement[bool]) -> None:
        # The order keeps PostgreSQL on the index, instead of passing all other rows each time.
        keys = sa.select(table.c.key).where(hidden).order_by(table.c.key.desc())
        some = keys.limit(ROWS_AT_A_TIME).correlate(None)
        while self.turn().execute(table.delete().where(table.c.key.in_(some))).rowcount:
            pass


@contextmanager
def hidden_import(database: Database, dataset: str, say: Warn) -> Iterator[HiddenImport]:
    """Begin an import when no other is running. What it does not reveal is deleted at the end."""
    hidden = _begin(database, dataset, say)
    try:
        with hidden.rolling_back():
            yield hidden
    except BaseException:
        say("Undoing the import")
        raise
    finally:
        # If the warehouse is what failed, the rows stay hidden until the next import.
        with suppress(NextpollError):
            hidden.clear()


def _begin(database: Database, dataset: str, say: Warn) -> HiddenImport:
    waiting = False
    while True:
        lease = {"holder": this_process(), "token": uuid.uuid4().hex, "leased_until": _lease_end()}
        with database.write() as connection:
            keep_writers_out(connection, dataset)
            if _claim(connection, dataset, lease):
                return HiddenImport(database, connection.execute(unfinished_import.select()).one())
        if abandoned := _take_over(database, lease):
            say("Removing what an unfinished import left behind")
            abandoned.clear()
            continue
        if not waiting:
            say("Waiting for another import to finish")
        waiting = True
        time.sleep(TURN_SECONDS)


def _claim(connection: Connection, dataset: str, lease: dict[str, Any]) -> bool:
    if connection.scalar(sa.select(unfinished_import.c.slot)):
        return False
    if is_sqlite(connection):
        given = connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'posts'"))
    else:
        given = connection.scalar(sa.select(sa.func.nextval(_POST_SEQUENCE)))
    given = given or 0
    keys = {"last_given_key": given, "first_hidden_key": given + _KEYS_LEFT_FOR_OTHERS}
    claim = insert(connection, unfinished_import).values(slot=1, dataset=dataset, **keys, **lease)
    if not connection.execute(claim.on_conflict_do_nothing()).rowcount:
        return False
    connection.execute(datasets.insert().values(name=HIDDEN_DATASET))
    return True


def _take_over(database: Database, lease: dict[str, Any]) -> HiddenImport | None:
    with database.write() as connection:
        other = connection.execute(unfinished_import.select().with_for_update()).first()
        if other is None or lease_holds(
            other.holder, other.leased_until, time.time(), _LEASE_SECONDS
        ):
            return None
        connection.execute(unfinished_import.update().values(lease))
        return HiddenImport(database, connection.execute(unfinished_import.select()).one())


def _check_room(connection: Connection) -> None:
    """Refuse to commit more than SQLite can then move from its log into its file.

    The log would fill the disk for good, with no room to undo the import or for a poller to go on.
    """
    pages, page_bytes = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "page_size")
    )
    path, size = Path(str(connection.engine.url.database)), pages * page_bytes
    growth = size - path.stat().st_size
    # The commit first writes the changed pages that are still in memory to the log.
    if growth > 0 and shutil.disk_usage(path).free < 2 * growth + min(size, _CACHE_BYTES):
        raise DiskFullError("its disk is too full for this import")


def _lease_end() -> int:
    return int(time.time()) + _LEASE_SECONDS
