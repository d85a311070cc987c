"""The study's three stages, which have different partitions, and the job that runs them in turn."""

from typing import Any

import dagster as dg
from pydantic import Field

from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from assets.study.selection import SweepConfig
from assets.study.split import StudyConfig
from nextpoll.scheduling.registry import POLICIES
from nextpoll.study.options import StudyOptions
from warehouse.derived import read_derived
from warehouse.workspace import Workspace

prepare_study = dg.define_asset_job(
    "prepare_study",
    ["posts", "feed_split", "fitted_policies"],
    description="Stage 1 of the study: freeze and validate the posts, split, fit and price.",
)
replay_policies = dg.define_asset_job(
    "replay_policies", ["replay"], description="Stage 2 of the study: replay the algorithms."
)
evaluate_study = dg.define_asset_job(
    "evaluate_study",
    [
        *("parameter_sweeps", "optimum_labels", "feed_features", "classifiers"),
        *("strategy_comparison", "budget_curve", "polling_plan", "report"),
    ],
    description="Stage 3 of the study: train the selectors, choose the plan, write the report.",
)
sweep_parameters = dg.define_asset_job(
    "sweep_parameters",
    ["parameter_sweeps", "report"],
    config=dg.RunConfig(ops={"parameter_sweeps": SweepConfig(all_feeds=True)}),
    description="After a study: sweep M, k and θ over all base feeds, and redraw the report.",
)
tune_forecast = dg.define_asset_job(
    "tune_forecast",
    ["forecast_tuning"],
    description="After a study: tune the forecast policy in full. Later studies use the result.",
)


def run_study(
    workspace: Workspace, dataset: str, config: StudyOptions, *, tune: bool = False
) -> dict[str, Any]:
    """Run every stage, and return what the report asset said: the ``answer`` and its ``path``."""
    from pipelines.launch import launch, metadata_of  # It imports this module.

    launch(workspace, prepare_study.name, dataset, {"feed_split": config})
    if tune:
        launch(workspace, tune_forecast.name, dataset)
        launch(workspace, prepare_study.name, dataset, {"feed_split": config})
    first, *_, last = POLICIES
    every_algorithm = {
        "dagster/asset_partition_range_start": f"{first}|{dataset}",
        "dagster/asset_partition_range_end": f"{last}|{dataset}",
    }
    launch(workspace, replay_policies.name, tags=every_algorithm)
    return metadata_of(launch(workspace, evaluate_study.name, dataset), "report")


def last_config(workspace: Workspace, dataset: str) -> StudyConfig:
    split = read_derived(workspace.artifacts, "feed_split", dataset)
    return StudyConfig(**split.facts["config"]) if split else StudyConfig()


class WholeStudyConfig(StudyConfig):
    keep_settings: bool = Field(
        default=False,
        description="Ignore the settings here, and use those of the dataset's last study.",
    )


@dg.op
def run_stages(
    context: dg.OpExecutionContext, config: WholeStudyConfig, workspace: WorkspaceParam
) -> None:
    from pipelines.launch import launch

    dataset = context.partition_key
    launch(workspace, "import_posts", dataset)  # The sample, if the dataset is empty.
    own = StudyConfig(**config.model_dump(exclude={"keep_settings"}))
    said = run_study(
        workspace, dataset, last_config(workspace, dataset) if config.keep_settings else own
    )
    context.log.info(f"{said['answer']}\nReport: {said['path']}")


# It only waits for its stages, so it must not take up a worker that they need.
@dg.job(partitions_def=DATASETS, executor_def=dg.in_process_executor)
def study() -> None:
    """Start here: the whole study of a dataset. An empty dataset gets the built-in sample."""
    run_stages()
