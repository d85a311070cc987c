"""The study's three stages, which have different partitions, and the job that runs them in turn."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, model_validator

from assets.io_manager import STUDY_TAG, TRIAL_TAG, required
from assets.metadata import link
from assets.partitions import DATASETS
from assets.progress import warn
from assets.resources import WorkspaceParam
from assets.study.policies import policies_of
from assets.study.replay import ALGORITHMS, inputs_of
from assets.study.selection import SweepConfig
from nextpoll import terminal
from nextpoll.names import checked_name
from nextpoll.scheduling.pricing import DEFAULT_BUDGET
from nextpoll.study.options import StudyOptions
from nextpoll.study.record import StudyRecord
from pipelines.launch import launch
from warehouse.derived import read_derived
from warehouse.imports.options import FileOptions, SourceOptions
from warehouse.imports.store import wants_sample
from warehouse.study.desks import Draft
from warehouse.study.shelf import Shelf
from warehouse.study.starting import source_among, started, verdict
from warehouse.workspace import Workspace

prepare_study = dg.define_asset_job(
    "prepare_study",
    ["posts", "feed_split", "fitted_policies"],
    description="Stage 1 of the study: freeze and validate the posts, split, fit and price.",
)
replay_policies = dg.define_asset_job(
    "replay_policies", ["replay"], description="Stage 2 of the study: replay the algorithms."
)
_EVALUATED = (
    *("parameter_sweeps", "optimum_labels", "feed_features", "classifiers"),
    *("strategy_comparison", "budget_curve", "polling_plan", "report"),
)
evaluate_study = dg.define_asset_job(
    "evaluate_study",
    _EVALUATED,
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


@dataclass(frozen=True)
class FinishedStudy:
    """A finished study. ``notes`` say what it repeated, and what it changes for the poller."""

    study: StudyRecord
    notes: list[str]
    kept_report: Path
    live_report: Path

    @property
    def report(self) -> Path:
        return self.kept_report if self.study.label else self.live_report

    def metadata(self) -> dict[str, Any]:
        return {
            "open": link(self.report),
            "answer": "\n".join([*self.study.answer, *self.notes]),
            "path": self.report,
            "study": self.study.study_id,
            "kept_report": link(self.kept_report),
        }


def run_study(
    workspace: Workspace,
    dataset: str,
    options: StudyOptions,
    *,
    trial: str | None = None,
    source: str | Path | None = None,
    tune: bool = False,
    parent: dg.OpExecutionContext | None = None,
) -> FinishedStudy:
    """Run every stage and keep the study. Unless it is a ``trial``, its plan becomes the live one.

    ``source`` is a kept study or the file of a bundle, to start from. Of ``options``, such a study
    and a trial take only those that were set.
    """
    with workspace.database.read() as connection:
        is_newcomers = source is None and wants_sample(connection, dataset)
    if is_newcomers:
        sample = {"imported_posts": SourceOptions(sample=True)}
        launch(workspace, "import_posts", dataset, sample, parent=parent)
    shelf = Shelf(workspace, dataset)
    told = partial(warn, parent) if parent else terminal.warn
    with started(shelf, options, trial, source, told) as draft:
        _run_stages(draft, tune, parent)
        split, fitted = (required(draft, name) for name in ("feed_split", "fitted_policies"))
        replays = {name: inputs_of(split, each) for name, each in policies_of(fitted).items()}
        with shelf.lock:
            study = draft.keep(replays)
            notes = verdict(shelf, study, source, options)
            if not study.label:
                notes.append(shelf.adopt(study))
    return FinishedStudy(
        study, notes, shelf.report_folder(study) / "index.html", shelf.reports / "index.html"
    )


def _run_stages(draft: Draft, tune: bool, parent: dg.OpExecutionContext | None) -> None:
    study, dataset = draft.record(), draft.dataset
    tags = {STUDY_TAG: study.study_id, **({TRIAL_TAG: study.label} if study.label else {})}
    run = partial(launch, draft.shelf.workspace, parent=parent, tags=tags)
    settings = {"feed_split": StudyOptions(**study.options)}
    if tune:
        run(prepare_study.name, dataset, settings)
        run(tune_forecast.name, dataset)
    run(prepare_study.name, dataset, settings)
    every_algorithm = {
        "dagster/asset_partition_range_start": f"{ALGORITHMS[0]}|{dataset}",
        "dagster/asset_partition_range_end": f"{ALGORITHMS[-1]}|{dataset}",
    }
    run(replay_policies.name, tags=tags | every_algorithm)
    # A live study renews every asset, so that none is stale. A trial leaves out what it shares.
    assets = [name for name in _EVALUATED if not (study.label and draft.has(name))]
    sweeps = {"parameter_sweeps": SweepConfig(all_feeds=study.sweeps_all_feeds)}
    config = sweeps if "parameter_sweeps" in assets else None
    run(evaluate_study.name, dataset, config, assets=assets if study.label else None)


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
    from_study: str = Field(
        default="",
        description="A kept study's label or id. Its snapshot and settings replace those here.",
    )

    @model_validator(mode="before")
    @classmethod
    def _total_replaces_the_default(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given if given.get("total_budget") is None else {"budget": None, **given}


@dg.op(description="Imports the files, if any, and runs the study's three stages in turn.")
def run_stages(
    context: dg.OpExecutionContext, config: WholeStudyConfig, workspace: WorkspaceParam
) -> None:
    dataset = checked_name(config.dataset or context.partition_key)
    context.instance.add_run_tags(context.run_id, {"dagster/partition": dataset})
    source = source_among(list(map(Path, config.files)), config.from_study or None)
    if config.files and not source:
        files = FileOptions(**config.model_dump(include=set(FileOptions.model_fields)))
        launch(workspace, "import_posts", dataset, {"imported_posts": files}, parent=context)
    options = StudyOptions(**config.model_dump(include=set(StudyOptions.model_fields)))
    if source or config.keep_settings:
        options = StudyOptions() if source else last_config(workspace, dataset)
    outcome = run_study(workspace, dataset, options, source=source, parent=context)
    context.add_output_metadata(outcome.metadata())


# It only waits for its stages, so it must not take up a worker that they need.
@dg.job(partitions_def=DATASETS, executor_def=dg.in_process_executor)
def study() -> None:
    """Start here: from files of posts to the report. A new workspace gets the built-in sample."""
    run_stages()
