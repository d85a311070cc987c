"""The one way to run a job from outside Dagster. The run shows in the UI like any other."""

import logging
import re
import time
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, cast

import dagster as dg
from pydantic import BaseModel

from nextpoll.errors import NextpollError, users_mistake
from nextpoll.terminal import warn
from pipelines.cluster.executor import needs_workers
from pipelines.history import inherited_tags, purge_in_passing
from pipelines.instance import open_instance
from pipelines.killed_runs import PROCESS_TAG, fail_killed_runs
from pipelines.partitions import admit
from pipelines.runs import relay_to
from pipelines.ui_instance import UiInstance
from warehouse.broker import Broker
from warehouse.holders import this_process
from warehouse.workspace import Workspace

Result = dg.ExecuteInProcessResult | dg.JobExecutionResult

# Dagster logs each of its attempts to reach PostgreSQL, and the work tells of an outage itself.
logging.root.addFilter(lambda record: not str(record.msg).startswith("Retrying failed database"))


def launch(
    workspace: Workspace,
    job_name: str,
    name: str | None = None,
    config: Mapping[str, BaseModel] | None = None,
    tags: Mapping[str, str] | None = None,
    parent: dg.OpExecutionContext | None = None,
    assets: Sequence[str] | None = None,
) -> Result:
    """Run a job to its end, here or with the workers, and raise what it raised.

    ``name`` is the dataset, crawl, site or topic; it becomes a partition if it is not one yet.
    ``config`` holds the options of each asset or op, by its name. ``parent`` is the op that
    this run is a stage of, if any. ``assets`` limits the run to some of the job's.
    """
    job = job_named(job_name)
    on_workers = needs_workers(job.graph.node_names())
    with open_instance(workspace, captures_output=on_workers) as instance:
        fail_killed_runs(instance)
        purge_in_passing(workspace, instance, time.time())
        if parent:
            cast(UiInstance, instance).watch = relay_to(parent)
            tags = {**inherited_tags(parent.run), **(tags or {})}
        if name is not None and job.partitions_def:
            admit(instance, job.partitions_def, name)
        run_config = _run_config(config or {})
        all_tags = {**(tags or {}), PROCESS_TAG: this_process()}
        keys = None if assets is None else list(map(dg.AssetKey, assets))
        if on_workers:
            return _execute_on_workers(workspace, instance, job, name, run_config, all_tags, keys)
        try:
            # Dagster cannot both take a subset and replace a resource in one call.
            return job.get_subset(asset_selection=set(keys) if keys else None).execute_in_process(
                run_config=run_config,
                instance=instance,
                partition_key=name,
                tags=all_tags,
                resources={"workspace": workspace},
            )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            raise users_mistake(error) or error from None


def job_named(name: str) -> dg.JobDefinition:
    from pipelines.definitions import defs  # Among them is a job that launches others.

    return defs.resolve_job_def(name)


def _execute_on_workers(
    workspace: Workspace,
    instance: dg.DagsterInstance,
    job: dg.JobDefinition,
    name: str | None,
    run_config: dict[str, Any],
    tags: dict[str, str],
    assets: list[dg.AssetKey] | None,
) -> Result:
    Broker(workspace).check_workers()  # Names what is amiss before there is a run.
    if name is not None and job.partitions_def:
        tags = {**tags, **job.partitions_def.get_tags_for_partition_key(name)}
    recipe = dg.build_reconstructable_job(
        __name__, job_named.__name__, (job.name,), None, str(workspace.dagster_home)
    )
    result = dg.execute_job(recipe, instance, run_config, tags, asset_selection=assets)
    for entry in instance.all_logs(result.run_id):
        if entry.level == logging.WARNING and entry.step_key and not entry.is_dagster_event:
            warn(entry.user_message)
    if not result.success:
        raise _failure_of(result)
    return result


def _failure_of(result: Result) -> BaseException:
    """Rebuild a run's error, which comes back from the workers as text."""
    errors = [getattr(event.event_specific_data, "error", None) for event in result.all_events]
    told = "".join(error.to_string() for error in errors if error)
    if dg.DagsterExecutionInterruptedError.__name__ in told:
        return KeyboardInterrupt()
    if mistake := re.search(rf"{NextpollError.__module__}\.{NextpollError.__name__}: (.*)", told):
        return NextpollError(mistake[1])
    failure = RuntimeError(f"The run failed. {told}")
    return users_mistake(failure) or failure


def metadata_of(result: Result, asset: str) -> dict[str, Any]:
    """Return the plain values of what an asset reported in this run."""
    for event in reversed(result.get_asset_materialization_events()):
        if event.asset_key == dg.AssetKey(asset):
            return {key: entry.value for key, entry in event.materialization.metadata.items()}
    return {}


def _run_config(config: Mapping[str, BaseModel]) -> dict[str, Any]:
    ops = {op: {"config": _settings(options)} for op, options in config.items()}
    # Dagster's own log goes to the UI; the terminal gets progress and one line per error.
    return {"ops": ops, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def _settings(options: BaseModel) -> dict[str, Any]:
    """Return options as the launchpad spells them, where a member of an enum goes by its name."""
    values = options.model_dump(exclude_none=True).items()
    return {key: value.name if isinstance(value, Enum) else value for key, value in values}
