"""Keeps Dagster's history bounded, whatever launches runs and however often.

Dagster's own ``delete_run`` leaves a run's event file, its logs and its check results behind.
"""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.storage.dagster_run import FINISHED_STATUSES
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from filelock import FileLock, Timeout

from nextpoll.dates import iso_seconds
from nextpoll.times import DAY, HOUR
from warehouse.database import chunks
from warehouse.workspace import Workspace

AUTOMATIC_TAG = "nextpoll/automatic"

_AUTOMATIC_TAGS = (AUTOMATIC_TAG, "dagster/schedule_name", "dagster/sensor_name")
_POLLING_JOB = "poll_feeds"
# Commands launch these over and over, in a loop or from cron.
_ROUTINE_JOBS = (_POLLING_JOB, "purge_poll_runs", "check_polling", "retention")
# Both count the runs of one job and partition. Whoever has launched more by hand has used cron.
_MOST_AUTOMATIC_SUCCESSES = 100
_MOST_BY_HAND = 500
_MOST_DELETED_IN_PASSING = 200
_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_RUNS = f"""
    SELECT run_id, pipeline_name AS job, "partition", status, create_timestamp,
        run_id IN (SELECT run_id FROM run_tags WHERE key IN {_AUTOMATIC_TAGS}) AS is_automatic,
        run_id IN (SELECT run_id FROM run_tags WHERE key = 'dagster/parent_run_id') AS is_repeat
    FROM runs ORDER BY id DESC
"""
_LATEST_RESULTS = """
    SELECT run_id FROM event_logs WHERE id IN (
        SELECT max(id) FROM event_logs
        WHERE dagster_event_type IN ('ASSET_MATERIALIZATION', 'ASSET_OBSERVATION')
        GROUP BY asset_key, "partition", dagster_event_type
    )
"""


def inherited_tags(run: dg.DagsterRun) -> dict[str, str]:
    """Return the tags for the runs that this one launches, so that they are kept as long."""
    return {AUTOMATIC_TAG: "true"} if run.tags.keys() & _AUTOMATIC_TAGS else {}


def purge(
    workspace: Workspace, instance: dg.DagsterInstance, now: float, most: int | None = None
) -> int:
    """Delete the runs that nobody will miss, the oldest first, and return their number."""
    events: Any = instance.event_log_storage
    before = now - workspace.config.polling.keep_run_days * DAY
    # In this order, so that a run which ends meanwhile cannot be taken for one without results.
    expired = list(_expired(instance, before))
    with events.index_connection() as connection:
        needed = set(connection.exec_driver_sql(_LATEST_RESULTS).scalars())
    doomed = [run_id for run_id in reversed(expired) if run_id not in needed][:most]
    for run_id in doomed:
        # The run itself goes last, so that the next purge finishes one that was killed.
        with events.index_connection() as connection:
            events.delete_events_for_run(connection, run_id)
        instance.run_storage.delete_run(run_id)
    _delete_leftovers(workspace, instance)
    return len(doomed)


def purge_in_passing(workspace: Workspace, instance: dg.DagsterInstance, now: float) -> None:
    """Purge a little, about once an hour, since commands may run where no schedule does."""
    stamp = workspace.dagster_home / "purged"
    with suppress(Timeout), FileLock(stamp.with_suffix(".lock"), blocking=False):
        hour, most = str(int(now // HOUR)), _MOST_DELETED_IN_PASSING
        is_done = stamp.exists() and stamp.read_text() == hour
        if not is_done and purge(workspace, instance, now, most) < most:
            stamp.write_text(hour)


def _expired(instance: dg.DagsterInstance, before: float) -> Iterator[str]:
    """Yield the finished runs that are too old or too many, the newest first."""
    storage: Any = instance.run_storage
    with storage.connect() as connection:
        runs = connection.exec_driver_sql(_RUNS).all()
    newer: Counter[tuple[str, str | None, bool]] = Counter()
    for run in runs:
        status = dg.DagsterRunStatus(run.status)
        if status not in FINISHED_STATUSES:
            continue
        is_automatic = run.job in _ROUTINE_JOBS or bool(run.is_automatic and not run.is_repeat)
        rank = newer[run.job, run.partition, is_automatic]
        newer[run.job, run.partition, is_automatic] += 1
        created_at = iso_seconds(str(run.create_timestamp))  # SQLite gives it as text.
        if created_at is not None and created_at < before:
            is_expired = rank >= (1 if is_automatic else _MOST_BY_HAND)
        else:  # keep_run_days promises the runs of polling for all that time.
            is_routine = is_automatic and run.job != _POLLING_JOB and status.value == "SUCCESS"
            is_expired = is_routine and rank >= _MOST_AUTOMATIC_SUCCESSES
        if is_expired:
            yield run.run_id


def _delete_leftovers(workspace: Workspace, instance: dg.DagsterInstance) -> None:
    """Delete what belongs to runs that are gone, whoever deleted those."""
    events: Any = instance.event_log_storage
    folders = [workspace.dagster_home / "storage"]
    if hasattr(events, "path_for_shard"):  # On SQLite, each run has a database of its own.
        folders.append(Path(events.path_for_shard("index")).parent)
    paths = [path for folder in folders for path in folder.glob("*") if _RUN_ID.match(path.name)]
    checks = AssetCheckExecutionsTable
    with events.index_connection() as connection:
        checked = set(connection.scalars(checks.select().with_only_columns(checks.c.run_id)))
    # A run is stored before anything that belongs to it, so this list misses no owner.
    alive = {"", None, *instance.get_run_ids()}
    for path in paths:
        if path.stem in alive:
            continue
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    with events.index_connection() as connection:
        for run_ids in chunks(checked - alive):
            connection.execute(checks.delete().where(checks.c.run_id.in_(run_ids)))
