"""The commands that list, compare, adopt, bundle and forget kept studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import aligned, say
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from warehouse.study.shelf import Shelf

app = typer.Typer()

_WHICH = "A study's label or id, or 'live'."
Study = Annotated[str, typer.Argument(metavar="STUDY", help=_WHICH)]
Studies = Annotated[list[str], typer.Argument(metavar="STUDY...", help=_WHICH)]


@app.command()
def studies(name: Name = DEFAULT_NAME) -> None:
    """List a dataset's kept studies, oldest first."""
    from warehouse.study.results import listing

    table = listing(_shelf(name))
    if table.frame.is_empty():
        say(f"The dataset {name!r} has no study. Check --name, or make one with 'nextpoll run'.")
        return
    print(aligned([list(table.headings), *table.rows()]))


@app.command()
def compare(studies: Studies, name: Name = DEFAULT_NAME) -> None:
    """Write one page that compares two or more studies with the first of them."""
    from warehouse.study.results import write_comparison

    findings, path = write_comparison(_shelf(name), studies)
    print(*findings, f"Report: {path}", sep="\n")


@app.command()
def adopt(study: Study, name: Name = DEFAULT_NAME) -> None:
    """Make a kept study the live plan. Running pollers take it up by themselves."""
    from pipelines.jobs.studies import OneStudyConfig
    from pipelines.launch import launch

    shelf = _shelf(name)
    shelf.find(study)  # A mistyped name need not leave a failed run.
    config = {"adopt_kept": OneStudyConfig(dataset=name, study=study)}
    print(launch(shelf.workspace, "adopt_study", config=config).output_for_node("adopt_kept"))
    print(f"Report: {shelf.reports / 'index.html'}")


@app.command()
def bundle(
    study: Study,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A zip file.")],
    name: Name = DEFAULT_NAME,
    pseudonymise: Annotated[
        bool, typer.Option("--pseudonymise", help="Replace the feeds' ids by keyed hashes.")
    ] = False,
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Include the posts' text.")
    ] = False,
) -> None:
    """Write a study into one file, which 'nextpoll run FILE' repeats in any workspace."""
    from warehouse.exporter import pseudonym_key
    from warehouse.study.bundling import write_bundle

    shelf = _shelf(name)
    key = pseudonym_key(shelf.workspace.home) if pseudonymise else None
    print(write_bundle(shelf, shelf.find(study), output, key, with_text))


@app.command()
def forget(studies: Studies, name: Name = DEFAULT_NAME) -> None:
    """Delete kept studies, with the files that no other one shares."""
    shelf = _shelf(name)
    for study in list(map(shelf.find, studies)):
        shelf.forget(study)
        print(f"Deleted the study {study.title}.")


def _shelf(name: str) -> "Shelf":
    from warehouse.study.shelf import Shelf
    from warehouse.workspace import Workspace

    return Shelf(Workspace.from_environment(), name)
