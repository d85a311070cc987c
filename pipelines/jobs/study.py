"""The study's three stages, which have different partitions, and the job that runs them in turn."""

from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, model_validator

from assets.metadata import link
from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from assets.study.selection import SweepConfig
from nextpoll.names import checked_name
from nextpoll.scheduling.pricing import DEFAULT_BUDGET
from nextpoll.scheduling.registry import POLICIES
from nextpoll.study.options import StudyOptions
from warehouse.derived import read_derived
from warehouse.imports.options import FileOptions
from warehouse.imports.store import wants_sample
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
    workspace: Workspace,
    dataset: str,
    options: StudyOptions,
    *,
    tune: bool = False,
    parent: dg.OpExecutionContext | None = None,
) -> dict[str, Any]:
    """Run every stage, and return what the report asset said: the ``answer`` and its ``path``."""
    from pipelines.launch import launch, metadata_of  # It imports this module.

    run = partial(launch, workspace, parent=parent)
    with workspace.database.read() as connection:
        is_newcomers = wants_sample(connection, dataset)
    if is_newcomers:
        run("import_posts", dataset)
    run(prepare_study.name, dataset, {"feed_split": options})
    if tune:
        run(tune_forecast.name, dataset)
        run(prepare_study.name, dataset, {"feed_split": options})
    first, *_, last = POLICIES
    every_algorithm = {
        "dagster/asset_partition_range_start": f"{first}|{dataset}",
        "dagster/asset_partition_range_end": f"{last}|{dataset}",
    }
    run(replay_policies.name, tags=every_algorithm)
    return metadata_of(run(evaluate_study.name, dataset), "report")


def last_config(workspace: Workspace, dataset: str) -> StudyOptions:
    split = read_derived(workspace.artifacts, "feed_split", dataset)
    return StudyOptions(**split.facts["config"]) if split else StudyOptions()


class WholeStudyConfig(dg.Config, StudyOptions, FileOptions):
    """The settings of the job study."""

    dataset: str = Field(
        default="",
        description="The dataset's name, in place of the partition. It is created if it is new.",
    )
    # The launchpad fills in only what has a default.
    budget: float | None = Field(
        default=DEFAULT_BUDGET, description="Polls per feed per day, unless total_budget is given."
    )
    keep_settings: bool = Field(
        default=False,
        description="Ignore the study's settings here, and use those of the dataset's last study.",
    )

    @model_validator(mode="before")
    @classmethod
    def _total_replaces_the_default(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if given.get("total_budget") is None else {"budget": None, **given}


@dg.op(description="Imports the files, if any, and runs the study's three stages in turn.")
def run_stages(
    context: dg.OpExecutionContext, config: WholeStudyConfig, workspace: WorkspaceParam
) -> None:
    from pipelines.launch import launch

    dataset = checked_name(config.dataset or context.partition_key)
    context.instance.add_run_tags(context.run_id, {"dagster/partition": dataset})
    if config.files:
        files = FileOptions(**config.model_dump(include=set(FileOptions.model_fields)))
        launch(workspace, "import_posts", dataset, {"imported_posts": files}, parent=context)
    own = StudyOptions(**config.model_dump(include=set(StudyOptions.model_fields)))
    options = last_config(workspace, dataset) if config.keep_settings else own
    said = run_study(workspace, dataset, options, parent=context)
    shown = {"open": link(Path(said["path"])), "answer": said["answer"], "path": said["path"]}
    context.add_output_metadata(shown)


# It only waits for its stages, so it must not take up a worker that they need.
@dg.job(partitions_def=DATASETS, executor_def=dg.in_process_executor)
def study() -> None:
    """Start here: from files of posts to the report. A new workspace gets the built-in sample."""
    run_stages()
