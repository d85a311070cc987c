"""Tells whether a watcher is keeping this workspace's index and alerts up to date."""

import time

import sqlalchemy as sa

from warehouse.tables.monitor import alerts
from warehouse.workspace import Workspace

_FILE = "watcher.alive"
_SILENCE_SECONDS = 10


def beat(workspace: Workspace) -> None:
    (workspace.home / _FILE).touch()


def stop_beating(workspace: Workspace) -> None:
    (workspace.home / _FILE).unlink(missing_ok=True)


def is_watched(workspace: Workspace) -> bool:
    try:
        return abs(time.time() - (workspace.home / _FILE).stat().st_mtime) < _SILENCE_SECONDS
    except FileNotFoundError:
        return False


def has_unwatched_alerts(workspace: Workspace) -> bool:
    """Tell whether there are alerts, and no watcher that would send them."""
    if is_watched(workspace):
        return False
    with workspace.database.read() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(~alerts.c.is_paused))))
