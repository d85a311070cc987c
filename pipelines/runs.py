"""Keeps sensors and schedules from asking for a run that is on its way already."""

import dagster as dg

_WAITING = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
]


def waiting_partitions(
    instance: dg.DagsterInstance, job_name: str, *, or_started: bool = False
) -> set[str]:
    """Those with a run of the job that has not started yet, and so holds no lease."""
    statuses = [*_WAITING, dg.DagsterRunStatus.STARTED] if or_started else _WAITING
    runs = instance.get_runs(dg.RunsFilter(job_name=job_name, statuses=statuses))
    return {run.tags.get("dagster/partition", "") for run in runs}
