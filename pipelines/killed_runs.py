"""A run whose process was killed stays "started", which holds up the queue and the sensors.

Dagster's own monitoring does not notice that of runs on this machine.
"""

import dagster as dg
import psutil

from warehouse.holders import is_dead

PROCESS_TAG = "nextpoll/process"

_CLOCK_TOLERANCE_SECONDS = 60


def fail_killed_runs(instance: dg.DagsterInstance, *, ui_is_here: bool = False) -> None:
    """A run of the UI names only a process id, which means nothing on another machine."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        if PROCESS_TAG in run.tags:
            was_killed = is_dead(run.tags[PROCESS_TAG])
        else:
            was_killed = ui_is_here and _has_lost_its_worker(instance, run)
        # Read again, since a process also ends when its run does.
        if was_killed and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(now, "The process that ran this was killed.")


def _has_lost_its_worker(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    if ".dagster/grpc_info" not in run.tags:  # Another launcher, which may start it elsewhere.
        return False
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
