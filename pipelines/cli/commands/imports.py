"""The command ``import`` stores the posts of files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from pipelines.cli.derived import command
from pipelines.cli.importing import READING, import_files
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from warehouse.imports.options import ImportOptions

app = typer.Typer()


@command(app, "import", reading=READING)
def import_command(
    reading: "ImportOptions",
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            help="CSV, xlsx, JSON, Parquet, or a platform's export as a file, zip file or folder.",
        ),
    ] = None,
    name: Name = DEFAULT_NAME,
    sample: Annotated[bool, typer.Option("--sample", help="Import the built-in sample.")] = False,
) -> None:
    """Load post histories. Only a feed and a time are required."""
    from warehouse.workspace import Workspace

    if not files and not sample:
        raise NextpollError("There is nothing to import. Name a file, or add --sample.")
    print(import_files(Workspace.from_environment(), name, files or [], dict(reading), sample))
