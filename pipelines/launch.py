"""The one way to run a job from outside Dagster. The run shows in the UI like any other."""

import os
import socket
from collections.abc import Mapping
from typing import Any

import dagster as dg
import psutil
from pydantic import ValidationError

from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from pipelines.definitions import defs
from pipelines.instance import open_instance
from warehouse.workspace import Workspace

_PROCESS_TAG = "nextpoll/process"


def launch(
    workspace: Workspace,
    job_name: str,
    name: str | None = None,
    config: Mapping[str, dg.Config] | None = None,
    tags: Mapping[str, str] | None = None,
) -> dg.ExecuteInProcessResult:
    """Run a job to its end in this process, and raise what it raised.

    ``name`` is the dataset, crawl, site or topic; it becomes a partition if it is not one yet.
    ``config`` is keyed by asset name.
    """
    job = defs.resolve_job_def(job_name)
    with open_instance(workspace) as instance:
        _fail_orphaned_runs(instance)
        if name is not None and isinstance(job.partitions_def, dg.DynamicPartitionsDefinition):
            instance.add_dynamic_partitions(str(job.partitions_def.name), [checked_name(name)])
        try:
            return job.execute_in_process(
                run_config=_run_config(config or {}),
                instance=instance,
                partition_key=name,
                tags={**(tags or {}), _PROCESS_TAG: _process_tag(os.getpid())},
                resources={"workspace": workspace},
            )
        except dg.DagsterError as error:
            raise _users_mistake(error) or error from None


def metadata_of(result: dg.ExecuteInProcessResult, asset: str) -> dict[str, Any]:
    """The plain values of what an asset reported in this run."""
    for event in reversed(result.get_asset_materialization_events()):
        if event.asset_key == dg.AssetKey(asset):
            return {key: entry.value for key, entry in event.materialization.metadata.items()}
    return {}


def _run_config(config: Mapping[str, dg.Config]) -> dict[str, Any]:
    # Dagster's own log goes to the UI; the terminal gets progress and one line per error.
    quiet = {"console": {"config": {"log_level": "CRITICAL"}}}
    run_config = dg.RunConfig(ops=dict(config), loggers=quiet)
    return dict(run_config.to_config_dict())  # type: ignore[no-untyped-call]


def _users_mistake(error: BaseException | None) -> NextpollError | None:
    while error is not None:
        if isinstance(error, NextpollError):
            return error
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            return NextpollError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
        error = error.__cause__
    return None


def _process_tag(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def _fail_orphaned_runs(instance: dg.DagsterInstance) -> None:
    """A command that was killed leaves its run "started", which would hold up the queue."""
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
    for run in instance.get_runs(started):
        host, _, pid = run.tags.get(_PROCESS_TAG, "").rpartition(":")
        if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
            instance.report_run_failed(run, "The command that ran this was killed.")
