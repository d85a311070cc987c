"""The main job, and the two longer jobs that refine it."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nextpoll.names import DEFAULT_NAME
from pipelines.cli.importing import import_files, with_import_options
from pipelines.cli.options import Name, Seed
from pipelines.cli.replaying import Budget, Overflow, OverflowOption, TotalBudget, Window

app = typer.Typer()


@app.command()
@with_import_options
def run(
    reading: dict[str, str],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Post histories to import.")
    ] = None,
    name: Name = DEFAULT_NAME,
    window: Window = 50,
    budget: Budget = None,
    total_budget: TotalBudget = None,
    overflow: OverflowOption = Overflow.NONE,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Posts from then on.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Posts before then.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Study at most N feeds.")] = None,
    seed: Seed = 0,
) -> None:
    """Find the best way to poll a dataset, and write the report.

    With no file it studies the dataset's posts, or in a new workspace the built-in sample.
    """
    from assets.study.split import StudyConfig
    from pipelines.jobs.study import run_study
    from warehouse.workspace import Workspace

    config = StudyConfig(
        window=window,
        budget=budget,
        total_budget=total_budget,
        seed=seed,
        overflow=overflow.value,
        start=start,
        end=end,
        sample_size=sample,
    )
    config.check()
    workspace = Workspace.from_environment()
    imported = import_files(workspace, name, files or [], reading)
    if files:
        print(imported, file=sys.stderr)
    _print(run_study(workspace, name, config))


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
