"""The jobs that try a study out, and that list, compare, adopt, bundle and forget kept ones."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import dagster as dg
from pydantic import Field, create_model
from pydantic.fields import FieldInfo

from assets.metadata import link, shown
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.study.options import StudyOptions
from nextpoll.study.record import LIVE
from pipelines.jobs.study import run_study
from warehouse.exporter import pseudonym_key
from warehouse.paths import InputFile, users_folder
from warehouse.study.bundling import write_bundle
from warehouse.study.results import listing, write_comparison
from warehouse.study.shelf import PLAN, Shelf
from warehouse.study.starting import source_among


class DatasetConfig(dg.Config):
    dataset: str = Field(default=DEFAULT_NAME, description="The dataset's name.")


class OneStudyConfig(DatasetConfig):
    study: str = Field(default="", description="The study's label or id, or 'live'.")


class _TrialConfig(DatasetConfig):
    trial: str = Field(default="", description="The label to keep the study under.")
    from_study: str = Field(
        default="", description="Start from this study's snapshot and settings."
    )
    bundle: InputFile | None = Field(default=None, description="Or start from this bundle.")


def _optional(field: FieldInfo) -> tuple[Any, Any]:
    """Drop the default, which the launchpad would fill in, so that a trial can inherit it."""
    kind: Any = field.annotation
    text = field.description
    if get_origin(kind) is Literal:  # Dagster knows no optional choice.
        kind, text = str, f"{text} One of {', '.join(get_args(kind))}."
    return kind | None, Field(default=None, description=text)


_SETTINGS: dict[str, Any] = {name: _optional(f) for name, f in StudyOptions.model_fields.items()}
TrialConfig = create_model("TrialConfig", __base__=_TrialConfig, **_SETTINGS)


class CompareConfig(DatasetConfig):
    studies: list[str] = Field(
        default=[], description="Labels or ids, or 'live'. Each is compared with the first."
    )


class BundleConfig(OneStudyConfig):
    output: str = Field(default="study.zip", description="The file to write.")
    pseudonymise: bool = Field(default=False, description="Replace the feeds' ids.")
    with_text: bool = Field(default=False, description="Include the posts' text.")


@dg.op(description="Runs the study's three stages, and leaves the live plan alone.")
def run_trial(
    context: dg.OpExecutionContext,
    config: TrialConfig,  # type: ignore[valid-type]
    workspace: WorkspaceParam,
) -> None:
    given: Any = config
    if not given.trial:
        raise NextpollError("A trial needs a label. Give one as --trial.")
    options = StudyOptions(**given.model_dump(include=set(_SETTINGS), exclude_none=True))
    source = source_among([Path(given.bundle)] if given.bundle else [], given.from_study or None)
    if given.bundle and not source:
        raise NextpollError(f"{given.bundle} is not a bundle. Make one with 'nextpoll bundle'.")
    outcome = run_study(
        workspace, given.dataset, options, trial=given.trial, source=source, parent=context
    )
    context.add_output_metadata(outcome.metadata())


@dg.op(description="Lists the dataset's kept studies.")
def list_kept(
    context: dg.OpExecutionContext, config: DatasetConfig, workspace: WorkspaceParam
) -> None:
    shelf = Shelf(workspace, config.dataset)
    reports = {
        study.title: link(shelf.report_folder(study) / "index.html") for study in shelf.studies()
    }
    context.add_output_metadata({"kept studies": shown(listing(shelf)), **reports})


@dg.op(description="Writes one page that compares kept studies.")
def compare_kept(
    context: dg.OpExecutionContext, config: CompareConfig, workspace: WorkspaceParam
) -> None:
    findings, path = write_comparison(Shelf(workspace, config.dataset), config.studies)
    context.add_output_metadata({"open": link(path), "answer": "\n".join(findings), "path": path})


@dg.op(description="Makes a kept study's plan and report the dataset's.")
def adopt_kept(
    context: dg.OpExecutionContext, config: OneStudyConfig, workspace: WorkspaceParam
) -> str:
    shelf = Shelf(workspace, config.dataset)
    with shelf.lock:
        change = shelf.adopt(study := shelf.find(config.study))
    report = link(shelf.reports / "index.html")
    answer = "\n".join([*study.answer, change])
    facts = {"strategy": study.strategy, "delay_ratio": study.metrics["delay_ratio"]}
    for asset, own in {PLAN: facts, "report": {"open": report, "answer": answer}}.items():
        metadata: dict[str, Any] = {"study": study.title, "snapshot": study.snapshot, **own}
        context.log_event(dg.AssetMaterialization(asset, None, metadata, config.dataset))
    return change


@dg.op(description="Writes a kept study into one zip file.")
def bundle_kept(
    context: dg.OpExecutionContext, config: BundleConfig, workspace: WorkspaceParam
) -> None:
    shelf, path = Shelf(workspace, config.dataset), users_folder() / config.output
    key = pseudonym_key(workspace.home) if config.pseudonymise else None
    say(context, write_bundle(shelf, shelf.find(config.study or LIVE), path, key, config.with_text))


@dg.op(description="Deletes a kept study, with the files that no other one shares.")
def forget_kept(config: OneStudyConfig, workspace: WorkspaceParam) -> None:
    shelf = Shelf(workspace, config.dataset)
    shelf.forget(shelf.find(config.study))


# It only waits for its stages, so it must not take up a worker that they need.
@dg.job(executor_def=dg.in_process_executor)
def try_study() -> None:
    """Study other settings under a label, and leave the live plan alone."""
    run_trial()


@dg.job(description="List a dataset's kept studies, with links to their reports.")
def list_studies() -> None:
    list_kept()


@dg.job(description="Compare kept studies on one page.")
def compare_studies() -> None:
    compare_kept()


@dg.job(description="Make a kept study the live plan.")
def adopt_study() -> None:
    adopt_kept()


@dg.job(description="Write a kept study into one file, from which anyone can repeat it.")
def bundle_study() -> None:
    bundle_kept()


@dg.job(description="Delete a kept study.")
def forget_study() -> None:
    forget_kept()
