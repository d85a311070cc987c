from pathlib import Path
from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from pipelines.cli.importing import import_files, with_import_options
from pipelines.cli.options import Name

app = typer.Typer()


@app.command("import")
@with_import_options
def import_command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="CSV, xlsx, JSON, Parquet or a platform's export."),
    ] = None,
    name: Name = DEFAULT_NAME,
    sample: Annotated[bool, typer.Option("--sample", help="Import the built-in sample.")] = False,
    *,
    reading: dict[str, str],
) -> None:
    """Load post histories. Only a feed and a time are required."""
    from warehouse.workspace import Workspace

    if not files and not sample:
        raise NextpollError("There is nothing to import. Name a file, or add --sample.")
    print(import_files(Workspace.from_environment(), name, files or [], reading, sample))
