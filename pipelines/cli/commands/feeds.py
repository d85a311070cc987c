"""The commands ``add`` and ``opml`` take feeds in and list them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.terminal import say, warn
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from scrapers.feeds.options import AddOptions

app = typer.Typer()


@command(app, options="scrapers.feeds.options:AddOptions")
def add(
    options: "AddOptions",
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A feed's or a site's address, a handle, an OPML file, or a list of sources.",
        ),
    ],
    name: Name = DEFAULT_NAME,
) -> None:
    """Watch feeds. It stores no posts: 'collect' and 'poll' do."""
    from pipelines.jobs.feeds import NotAddedError
    from pipelines.launch import launch
    from scrapers.fetching.credentials import redact, without_password
    from scrapers.fetching.secrets import header_secrets
    from warehouse.workspace import Workspace

    # Secrets are refused here, because a run's configuration is stored.
    header_secrets(options.basic, options.bearer, options.header)
    for source in sources:
        if (shown := without_password(source)) != source:
            raise NextpollError(
                f"{shown} holds a password, which would be stored. Name it with --basic."
            )
        if (shown := redact(source)) != source:
            warn(f"{shown} is stored with its token. To keep that out, write it as ${{VARIABLE}}.")
    config = options.model_copy(update={"dataset": name, "sources": sources})
    problems: list[str] = []
    try:
        run = launch(Workspace.from_environment(), "add_feeds", config={"add_sources": config})
        result = run.output_for_node("add_sources")
    except NotAddedError as error:
        result, problems = error.result, error.problems
    if result["accepted"]:
        skipped = f", {result['skipped']:,} skipped" if result["skipped"] else ""
        print(f"Feeds in {name}: {result['feeds']:,} ({result['added']:,} added{skipped}).")
    for problem in problems:
        say(f"Error: {problem}")
    raise typer.Exit(1 if problems else 0)


@app.command()
def tags(name: Name = DEFAULT_NAME) -> None:
    """List the dataset's tags, with the number of feeds that have each."""
    from warehouse.feeds.tags import tag_sizes
    from warehouse.workspace import Workspace

    with Workspace.from_environment().database.read() as connection:
        sizes = tag_sizes(connection, name)
    if not sizes:
        say(f"No feed of {name} has a tag. Tag some with 'nextpoll override FEED --tag T'.")
    for tag, size in sizes.items():
        print(f"{size:>7,}  {tag}")


@app.command()
def opml(
    feeds: Annotated[
        list[str] | None, typer.Argument(metavar="[FEED...]", help="Only these feeds, or tag:T.")
    ] = None,
    name: Name = DEFAULT_NAME,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: print it.")
    ] = None,
) -> None:
    """Write the dataset's web feeds as OPML, with a folder for each tag."""
    from nextpoll.feeds.opml import write_opml
    from warehouse.exporter import write_output
    from warehouse.feeds.finding import find_feeds
    from warehouse.feeds.web import feed_count, outlines
    from warehouse.workspace import Workspace

    with Workspace.from_environment().database.read() as connection:
        listed = outlines(connection, name)
        if feeds:
            listed = {k: listed[k] for k in find_feeds(connection, name, feeds) if k in listed}
        left_out = 0 if feeds else feed_count(connection, name) - len(listed)
    if not listed:
        raise NextpollError(f"The dataset {name} has no web feeds. Add some with 'nextpoll add'.")
    if left_out:
        warn(
            f"OPML cannot hold accounts, sitemaps, pages or gone feeds, so {left_out:,} are left "
            "out. 'nextpoll export feeds' lists them all."
        )
    write_output(output, write_opml(name, listed.values()))
