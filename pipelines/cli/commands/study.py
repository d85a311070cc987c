"""The command ``run`` does the study, and ``tune`` and ``sweep`` refine it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say
from pipelines.cli.derived import command
from pipelines.cli.importing import READING, import_files
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from nextpoll.study.options import StudyOptions
    from pipelines.jobs.study import FinishedStudy
    from warehouse.imports.options import ImportOptions

app = typer.Typer()


@command(app, options="nextpoll.study.options:StudyOptions", reading=READING)
def run(
    options: "StudyOptions",
    reading: "ImportOptions",
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Post histories to import, or one bundle."),
    ] = None,
    name: Name = DEFAULT_NAME,
    trial: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="Keep the study under this label, and leave the live plan alone. Settings that "
            "are not given are the live study's.",
        ),
    ] = None,
    from_study: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="STUDY", help="Start from this study's snapshot and settings."
        ),
    ] = None,
) -> None:
    """Find the best way to poll a dataset, write the report, and make that the live plan.

    With no file it studies the dataset's posts, or in a new workspace the built-in sample.
    """
    from pipelines.jobs.study import run_study
    from warehouse.study.desks import check_label
    from warehouse.study.shelf import Shelf
    from warehouse.study.starting import source_among
    from warehouse.workspace import Workspace

    workspace, source = Workspace.from_environment(), source_among(files or [], from_study)
    if trial is not None:
        check_label(Shelf(workspace, name), trial)
    if files and not source:
        say(import_files(workspace, name, files, dict(reading)))
    _print(run_study(workspace, name, options, trial=trial, source=source))


@app.command()
def tune(name: Name = DEFAULT_NAME) -> None:
    """Tune the forecast policy to a dataset in full, and study it again. Takes minutes."""
    from pipelines.jobs.study import last_config, run_study
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    _print(run_study(workspace, name, last_config(workspace, name), tune=True))


@app.command()
def sweep(name: Name = DEFAULT_NAME) -> None:
    """Sweep the published algorithms' parameters over all base feeds of a study."""
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    result = launch(Workspace.from_environment(), "sweep_parameters", name)
    print(metadata_of(result, "parameter_sweeps")["best_values"])
    print(f"Report: {metadata_of(result, 'report')['path']}")


def _print(outcome: "FinishedStudy") -> None:
    study = outcome.study
    if study.label:
        print(f"Kept as the trial {study.label} ({study.study_id}). The live plan is unchanged.")
    else:
        say(f"Kept as the study {study.study_id}, with a lasting report: {outcome.kept_report}")
    headline, *more = study.answer
    print(*reversed(more), *outcome.notes, headline, f"Report: {outcome.report}", sep="\n")
