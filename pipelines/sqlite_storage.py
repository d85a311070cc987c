"""Spares Dagster's SQLite storage the work that it repeats for every query and every run.

Dagster connects anew for each query, so that SQLite reads the schema, and writes back and deletes
its log, every time. Here a connection waits for the next query, until an instance is closed.
"""

import atexit
import os
import sqlite3
import threading
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from weakref import WeakSet

from dagster._core.storage import sql
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.schedules.sqlite import sqlite_schedule_storage

_DAGSTERS = vars(sql)
_sa = _DAGSTERS["db"]
_MOST_IDLE = 12  # Each run has a file of its own.
_revisions = cache(_DAGSTERS["ScriptDirectory"].from_config)
_statements = _sa.util.LRUCache(500)
_idle: list["_Connection"] = []
_idle_lock = threading.RLock()


def reuse_connections_and_revisions() -> None:
    """Change Dagster in this process. What it stores stays the same."""
    for storage in (sqlite_event_log, sqlite_run_storage, sqlite_schedule_storage):
        vars(storage)["create_engine"] = _create_engine
    _DAGSTERS.update(ScriptDirectory=SimpleNamespace(from_config=_revisions), stamp=_stamp)
    atexit.register(close_idle_connections)
    if hasattr(os, "register_at_fork"):  # SQLite's connections must not cross a fork.
        release = _idle_lock.release
        os.register_at_fork(before=_before_fork, after_in_parent=release, after_in_child=release)


def _before_fork() -> None:
    _idle_lock.acquire()
    close_idle_connections()


def close_idle_connections(keep: int = 0) -> None:
    with _idle_lock:
        while len(_idle) > keep:
            sqlite3.Connection.close(_idle.pop(0))


class _Connection(sqlite3.Connection):
    """Stays open when it is closed, and otherwise leaves things as closing would."""

    def __init__(self, path: str, timeout: float) -> None:
        super().__init__(path, timeout=timeout, check_same_thread=False)
        self.path, self.file = path, _file_at(path)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._changes = 0

    def cursor(self, *arguments: Any) -> Any:
        self._cursors.add(cursor := super().cursor(*arguments))
        return cursor

    def close(self) -> None:
        while self._cursors:  # One with rows left would keep later queries from seeing new ones.
            self._cursors.pop().close()
        self.rollback()
        if self.total_changes != self._changes:
            self._changes = self.total_changes
            with suppress(OSError):
                os.utime(self.path)  # A run's page learns of events by watching this file.
        with _idle_lock:
            if self not in _idle:
                _idle.append(self)
            close_idle_connections(keep=_MOST_IDLE)


def _file_at(path: str) -> tuple[str, int] | None:
    """Tell a file from one that has taken its place."""
    try:
        return path, Path(path).stat().st_ino
    except OSError:
        return None


def _connect(path: str, timeout: float = 5) -> _Connection:
    if file := _file_at(path):
        with _idle_lock:
            for connection in reversed(_idle):
                if connection.file == file:
                    _idle.remove(connection)
                    return connection
    return _Connection(path, timeout)


def _create_engine(url: str, poolclass: type, connect_args: Any = None) -> Any:
    return _engine(url, poolclass, **(connect_args or {}))


@lru_cache(32)
def _engine(url: str, poolclass: type, **connect_args: Any) -> Any:
    """Make an engine that shares its compiled statements with those of all other files."""
    address, dialect = _sa.make_url(url), _dialect()
    pool = poolclass(partial(_connect, address.database, **connect_args), dialect=dialect)
    return _sa.Engine(pool, dialect, address, execution_options={"compiled_cache": _statements})


@cache
def _dialect() -> Any:
    with _sa.create_engine("sqlite://", poolclass=_sa.NullPool).connect() as connection:
        return connection.dialect


def _stamp(config: Any, revision: str) -> None:
    """Mark a new file as up to date, without loading all of Dagster's revisions again."""
    context = _DAGSTERS["MigrationContext"].configure(config.attributes["connection"])
    with context.begin_transaction():
        context.stamp(_revisions(config), revision)
