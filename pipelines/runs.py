"""What a sensor, a schedule or a run needs to know of other runs."""

from collections.abc import Callable

import dagster as dg
from dagster._core.events import EngineEventData

Watcher = Callable[[dg.EventLogEntry], None]

_WAITING = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
]


def waiting_partitions(
    instance: dg.DagsterInstance, job_name: str, *, or_started: bool = False
) -> set[str]:
    """Return the partitions whose run of the job has not started yet, and so holds no lease."""
    statuses = [*_WAITING, dg.DagsterRunStatus.STARTED] if or_started else _WAITING
    runs = instance.get_runs(dg.RunsFilter(job_name=job_name, statuses=statuses))
    return {run.tags.get("dagster/partition", "") for run in runs}


def relay_to(context: dg.OpExecutionContext) -> Watcher:
    """Show the runs that an op launches in its own log: a link to each, and what each says."""

    def relay(entry: dg.EventLogEntry) -> None:
        if not entry.is_dagster_event and entry.step_key:
            context.log.log(entry.level, entry.user_message)
        elif entry.dagster_event_type is dg.DagsterEventType.RUN_START:
            stage = EngineEventData({"run": dg.MetadataValue.dagster_run(entry.run_id)})
            context.instance.report_engine_event(
                f"Started {entry.job_name}.", context.run, stage, step_key=context.op.name
            )

    return relay
