"""Spares Dagster's SQLite storage the work that it repeats for every query and every run."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dagster._core.storage import sql
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.schedules.sqlite import sqlite_schedule_storage

_DAGSTERS = vars(sql)
_revisions = cache(_DAGSTERS["ScriptDirectory"].from_config)


def reuse_engines_and_revisions() -> None:
    """Change Dagster in this process. What it stores stays the same."""
    for storage in (sqlite_event_log, sqlite_run_storage, sqlite_schedule_storage):
        vars(storage)["create_engine"] = _create_engine
    _DAGSTERS.update(ScriptDirectory=SimpleNamespace(from_config=_revisions), stamp=_stamp)


def _create_engine(url: str, poolclass: type, connect_args: Any = None) -> Any:
    """A new engine compiles each statement anew. Dagster's hold no connection between queries."""
    return _engine(url, poolclass, **(connect_args or {}))


@lru_cache(32)  # Each run has a file of its own.
def _engine(url: str, poolclass: type, **connect_args: Any) -> Any:
    return sql.create_engine(url, poolclass=poolclass, connect_args=connect_args)


def _stamp(config: Any, revision: str) -> None:
    """Mark a new file as up to date, without loading all of Dagster's revisions again."""
    context = _DAGSTERS["MigrationContext"].configure(config.attributes["connection"])
    with context.begin_transaction():
        context.stamp(_revisions(config), revision)


@contextmanager
def files_kept_open(dagster_home: Path) -> Iterator[None]:
    """Keep SQLite from writing back and deleting its log after each of Dagster's queries."""
    with ExitStack() as opened:
        for path in (dagster_home / "history/runs.db", dagster_home / "schedules/schedules.db"):
            if path.exists():
                connection = opened.enter_context(closing(sqlite3.connect(path, timeout=60)))
                connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield
