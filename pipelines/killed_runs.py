"""Fails runs whose process was killed, which would hold up the queue and the sensors for good.

Dagster's own monitoring does not notice that of runs on this machine.
"""

import dagster as dg
import psutil

from warehouse.holders import is_dead

PROCESS_TAG = "nextpoll/process"

_UI_TAG = ".dagster/grpc_info"
_CLOCK_TOLERANCE_SECONDS = 60


def fail_killed_runs(instance: dg.DagsterInstance, *, ui_is_here: bool = False) -> None:
    """Mark those runs as failed. Only the UI's own machine can tell of the runs that it started."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        # First, since a command's run that the UI executes again inherits the command's tag.
        if _UI_TAG in run.tags:
            was_killed = ui_is_here and _has_lost_its_worker(instance, run)
        else:
            was_killed = PROCESS_TAG in run.tags and is_dead(run.tags[PROCESS_TAG])
        # Read again, since a process also ends when its run does.
        if was_killed and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(now, "The process that ran this was killed.")


def _has_lost_its_worker(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT):
        if entry.message.startswith("Started process for run"):
            pid = entry.get_dagster_event().engine_event_data.metadata["pid"].value
            try:
                worker = psutil.Process(int(str(pid)))
                pid_was_reused = worker.create_time() > entry.timestamp + _CLOCK_TOLERANCE_SECONDS
                return pid_was_reused or worker.status() == psutil.STATUS_ZOMBIE
            except psutil.Error as error:
                return isinstance(error, psutil.NoSuchProcess)
    return False
