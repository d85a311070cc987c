"""The commands ``keywords``, ``discover`` and ``collect`` find feeds and their histories."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoll.names import DEFAULT_NAME
from nextpoll.plurals import counted
from nextpoll.terminal import say
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from scrapers.collection import options

app = typer.Typer()

_OPTIONS = "scrapers.collection.options"


@command(app, walk=f"{_OPTIONS}:DirectoryOptions", order=f"{_OPTIONS}:KeywordOptions")
def keywords(
    walk: "options.DirectoryOptions",
    order: "options.KeywordOptions",
    url: Annotated[str, typer.Argument(help="Where the directory starts: https://curlie.org/en/")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Walk a web directory's categories into search keywords."""
    from nextpoll.webpages.urls import seed_url
    from pipelines.launch import launch, metadata_of
    from warehouse.collection.keywords import load_keywords
    from warehouse.exporter import write_output
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    walk = walk.model_copy(update={"url": seed_url(url)})
    config = {"category_tree": walk, "search_keywords": order}
    tree = metadata_of(launch(workspace, "keywords", name, config), "category_tree")
    found = load_keywords(workspace.artifacts, name)
    write_output(output, "".join(f"{keyword}\n" for keyword in found).encode())
    say(f"{counted(len(found), 'keyword')} from {counted(tree['categories'], 'category')}.")


@command(app, search=f"{_OPTIONS}:SearchOptions", draw=f"{_OPTIONS}:DrawOptions")
def discover(
    search: "options.SearchOptions",
    draw: "options.DrawOptions",
    platform: Annotated[
        str, typer.Option(metavar="P", help="mastodon, bluesky, youtube, x or facebook.")
    ],
    keywords: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="One a line. By default, the dataset's last keywords."),
    ] = None,
    name: Name = DEFAULT_NAME,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the calls, days and money it would take.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a billed search.")] = False,
) -> None:
    """Search a platform for profiles, and add them or a random sample of them as feeds."""
    from pipelines.launch import launch, metadata_of
    from scrapers.collection.discovery import Discovery
    from scrapers.collection.options import KeywordOptions
    from scrapers.collection.searching import read_keywords
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    key = f"{name}|{platform.lower()}"
    wanted = read_keywords(keywords) if keywords else None
    discovery = Discovery.of(workspace, key, search, wanted)
    _, expected = discovery.plan(search)
    if dry_run:
        print(expected)
        return
    if expected.dollars and not yes and sys.stdin.isatty():
        typer.confirm(f"{expected} Go on?", abort=True, err=True)
    if keywords:
        listed = KeywordOptions(file=str(keywords))
        launch(workspace, "load_keywords", name, {"search_keywords": listed})
    server = {"base_url": discovery.adapter.base_url}
    config = {
        "profile_hits": search.model_copy(update=server),
        "feed_sample": draw.model_copy(update=server),
    }
    result = launch(workspace, "discover", key, config)
    hits, added = metadata_of(result, "profile_hits"), metadata_of(result, "feed_sample")
    print(
        f"Found {counted(hits['profiles'], 'profile')} with {_spent(hits)}; "
        f"the dataset {name!r} watches {added['feeds']:,} of them."
    )


@command(app, how_much=f"{_OPTIONS}:HistoryOptions")
def collect(how_much: "options.HistoryOptions", name: Name = DEFAULT_NAME) -> None:
    """Fetch the feeds' histories. Run again, it resumes, or fetches what is new."""
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    result = launch(workspace, "collect", name, {"feed_histories": how_much})
    found = metadata_of(result, "feed_histories")
    if how_much.reparse:
        how = f"from {counted(found['responses'], 'response')} ({found['unreadable']:,} unreadable)"
    else:
        how = f"with {_spent(found)}"
    states = ", ".join(f"{n:,} {state}" for state, n in sorted(found["feeds_by_state"].items()))
    print(f"Stored {counted(found['new_posts'], 'new post')} {how}.")
    totals = ", ".join(counted(found[f"{noun}s"], noun) for noun in ("post", "comment", "repost"))
    print(f"The dataset {name!r} has {totals}. Feeds: {states}.")


def _spent(metadata: dict[str, Any]) -> str:
    money = f" and ${metadata['dollars']:,.2f}" if metadata["dollars"] else ""
    return f"{counted(metadata['requests'], 'request')}{money}"
