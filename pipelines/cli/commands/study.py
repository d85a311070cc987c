"""The command ``run`` does the study, and ``tune`` and ``sweep`` refine it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say
from pipelines.cli.derived import command
from pipelines.cli.importing import READING, import_files
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from nextpoll.study.options import StudyOptions
    from warehouse.imports.options import ImportOptions

app = typer.Typer()


@command(app, options="nextpoll.study.options:StudyOptions", reading=READING)
def run(
    options: "StudyOptions",
    reading: "ImportOptions",
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Post histories to import.")
    ] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Find the best way to poll a dataset, and write the report.

    With no file it studies the dataset's posts, or in a new workspace the built-in sample.
    """
    from pipelines.jobs.study import run_study
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    if files:
        say(import_files(workspace, name, files, dict(reading)))
    _print(run_study(workspace, name, options))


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


def _print(report: dict[str, Any]) -> None:
    headline, *more = report["answer"].splitlines()
    print(*reversed(more), headline, f"Report: {report['path']}", sep="\n")
