"""The job and the schedule that purge Dagster's history."""

import time

import dagster as dg

from assets.resources import WorkspaceParam
from pipelines.history import purge


@dg.op(description="Deletes automatic runs that are older than keep_run_days, with their logs.")
def delete_old_runs(context: dg.OpExecutionContext, workspace: WorkspaceParam) -> int:
    return purge(workspace, context.instance, time.time())


@dg.job(description="Deletes old automatic runs of every job. Each asset's latest run stays.")
def purge_poll_runs() -> None:
    delete_old_runs()


daily_purge = dg.ScheduleDefinition(
    name="daily_purge",
    job=purge_poll_runs,
    cron_schedule="30 2 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Deletes old automatic runs, so that the history stops growing.",
)
