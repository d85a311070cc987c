"""The command ``export`` writes the warehouse's tables to files."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from pipelines.cli.options import Name

app = typer.Typer()


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


@app.command()
def export(
    table: Annotated[
        str | None, typer.Argument(metavar="TABLE", help="Leave it out to list the tables.")
    ] = None,
    feeds: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FEED...]", help="Only the rows of these feeds, or of tag:T."),
    ] = None,
    name: Name = DEFAULT_NAME,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="T", help="The same as tag:T. Repeatable.")
    ] = None,
    file_format: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: by FILE's name, else csv."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: print it.")
    ] = None,
    pseudonymise: Annotated[
        bool,
        typer.Option(
            "--pseudonymise", help="Replace the ids and URLs that lead to authors by keyed hashes."
        ),
    ] = False,
    study: Annotated[
        str | None,
        typer.Option(
            "--study", metavar="STUDY", help="For a study's table: which. Default: the live one."
        ),
    ] = None,
) -> None:
    """Write a table, such as posts, feeds or pages, or one of a study's."""
    from nextpoll.study.record import LIVE
    from nextpoll.study.tables import STUDY_TABLES
    from warehouse.exporter import WRITERS, export_batches, format_of, output_file, pseudonym_key
    from warehouse.exports import find_export, table_names
    from warehouse.feeds.finding import find_feeds
    from warehouse.study.carried import with_draws
    from warehouse.study.results import exported_table
    from warehouse.study.shelf import Shelf
    from warehouse.workspace import Workspace

    if table is None:
        for known in table_names():
            print(f"{known:<19} {find_export(known).description}")
        for known, own in STUDY_TABLES.items():
            print(f"{known:<19} Of a study. {own.description}")
        return
    wanted = None if study or table.lower() in STUDY_TABLES else find_export(table)
    named = [*(feeds or ()), *(f"tag:{each}" for each in tag or ())]
    if named and wanted and "feed_id" not in wanted.columns:
        raise NextpollError(f"The table {table} is not about feeds. Leave out {named[0]!r}.")
    chosen = file_format or format_of(output)
    workspace = Workspace.from_environment()
    shelf = Shelf(workspace, name)
    key = pseudonym_key(workspace.home) if pseudonymise else None
    with workspace.database.read() as connection:
        feed_ids = set(find_feeds(connection, name, named).values()) if named else None
        if wanted:
            frames = export_batches(connection, wanted, name, key, feed_ids)
        else:
            found = shelf.find(study or LIVE)
            frames = iter([exported_table(shelf, found, table.lower(), key, feed_ids)])
        if key and table.lower() == "posts":
            frames = with_draws(shelf, frames, key)
        if output is not None and str(output) not in ("-", "/dev/stdout"):
            with output_file(output) as file:
                WRITERS[chosen](frames, file)
        elif chosen == Format.PARQUET and sys.stdout.isatty():
            raise NextpollError("Parquet is not for a terminal. Name a file with --output.")
        else:
            WRITERS[chosen](frames, sys.stdout.buffer)
            sys.stdout.buffer.flush()
