"""The Dagster code location: everything in ``assets`` and in ``pipelines.jobs``.

Every command loads this, so those modules import slow libraries inside their functions.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import dagster as dg

import assets
from assets.io_manager import artifacts_io_manager
from assets.text import text_copies
from pipelines import jobs
from pipelines.cluster.executor import executor
from pipelines.partitions import admit
from warehouse.workspace import Workspace

_JobDefinition = type(dg.define_asset_job("example"))


def _declared(*kinds: type) -> list[Any]:
    names = [f"{jobs.__name__}.{module.name}" for module in pkgutil.iter_modules(jobs.__path__)]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return list({id(value): value for value in values if isinstance(value, kinds)}.values())


@dg.resource(description="The folder NEXTPOLL_HOME, with its warehouse and artifacts.")
def workspace_resource(context: dg.InitResourceContext) -> Iterator[Workspace]:
    """Open the workspace. A run's partition may have been typed, so it is admitted first."""
    if context.instance and context.run and (key := context.run.tags.get("dagster/partition")):
        job = defs.resolve_job_def(context.run.job_name)
        selected = [job.asset_layer.get(each) for each in context.run.asset_selection or ()]
        for partitions in {job.partitions_def, *(each.partitions_def for each in selected)}:
            if partitions:
                admit(context.instance, partitions, key)
    with closing(Workspace.from_environment()) as workspace:
        yield workspace


text_copies()  # Refuses an asset that does not say whether it holds text.

defs = dg.Definitions(
    assets=dg.load_assets_from_package_module(assets, include_specs=True),
    asset_checks=dg.load_asset_checks_from_package_module(assets),
    jobs=_declared(_JobDefinition, dg.JobDefinition),
    schedules=_declared(dg.ScheduleDefinition),
    sensors=_declared(dg.SensorDefinition),
    resources={"workspace": workspace_resource, "io_manager": artifacts_io_manager},
    executor=executor,
)
