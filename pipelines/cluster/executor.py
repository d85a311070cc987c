"""Chooses where a run's steps execute."""

from collections.abc import Iterable
from functools import cache

import dagster as dg

from assets import study
from assets.study.report import report
from assets.study.snapshot import posts
from assets.study.validation import validate_posts
from warehouse.broker import broker_url


@cache
def _shared_nodes() -> set[str]:
    """Name the study's steps but for the report, which is a file on the machine that asked."""
    found = [*dg.load_assets_from_package_module(study), posts, validate_posts]
    names = {asset.node_def.name for asset in found if isinstance(asset, dg.AssetsDefinition)}
    return names - {report.node_def.name}


def needs_workers(steps: Iterable[str]) -> bool:
    """Tell whether any of these steps, or nodes of a job, is to run on a worker."""
    return bool(broker_url()) and any(step.partition(".")[0] in _shared_nodes() for step in steps)


@dg.executor(name="nextpoll", config_schema=dg.in_process_executor.config_schema.as_field())
def executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Run all steps in one process or, with NEXTPOLL_BROKER_URL, the study's on Celery workers."""
    # A process per step would spend longer on imports than most steps do on their work.
    assert dg.in_process_executor.executor_creation_fn
    local = dg.in_process_executor.executor_creation_fn(context)
    if not broker_url():
        return local
    from pipelines.cluster.steps import WorkersExecutor

    return WorkersExecutor(local, needs_workers)
