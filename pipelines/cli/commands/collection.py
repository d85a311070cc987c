"""``keywords``, ``discover`` and ``collect``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.plurals import counted
from pipelines.cli.options import AllowPrivate, Delay, Name, Seed

app = typer.Typer()

Wait = Annotated[
    bool, typer.Option(help="Wait for limits to reset, or stop there and go on in the next run.")
]
MaxRequests = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Send no more than this in this run.")
]
MaxDollars = Annotated[
    float | None,
    typer.Option(metavar="AMOUNT", min=0, max=10**9, help="Spend no more than this in this run."),
]


@app.command()
def keywords(
    url: Annotated[str, typer.Argument(help="Where the directory starts: https://curlie.org/en/")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    name: Name = DEFAULT_NAME,
    seed: Seed = 0,
    max_pages: Annotated[int, typer.Option(min=1, help="Visit no more pages.")] = 1_000_000,
    max_depth: Annotated[int, typer.Option(min=0, help="Visit pages so many links down.")] = 50,
    rescan: Annotated[bool, typer.Option("--rescan", help="Forget the last walk.")] = False,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
) -> None:
    """Walk a web directory's categories into search keywords."""
    from assets.collection.discovery import DirectoryConfig, KeywordsConfig
    from nextpoll.webpages.urls import seed_url
    from pipelines.launch import launch, metadata_of
    from warehouse.collection.keywords import load_keywords
    from warehouse.exporter import output_file
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    walk = DirectoryConfig(
        url=seed_url(url),
        max_pages=max_pages,
        max_depth=max_depth,
        rescan=rescan,
        delay=delay,
        allow_private=allow_private or [],
    )
    config = {"category_tree": walk, "search_keywords": KeywordsConfig(seed=seed)}
    tree = metadata_of(launch(workspace, "keywords", name, config), "category_tree")
    found = load_keywords(workspace.artifacts, name)
    lines = "".join(f"{keyword}\n" for keyword in found).encode()
    if output:
        with output_file(output) as file:
            file.write(lines)
    else:
        sys.stdout.buffer.write(lines)
        sys.stdout.flush()
    print(
        f"{counted(len(found), 'keyword')} from {counted(tree['categories'], 'category')}.",
        file=sys.stderr,
    )


@app.command()
def discover(
    platform: Annotated[
        str, typer.Option(metavar="P", help="mastodon, bluesky, youtube, x or facebook.")
    ],
    keywords: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="One a line. By default, the dataset's last keywords."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Another server than the platform's usual.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Add so many profiles, drawn at random.")
    ] = None,
    name: Name = DEFAULT_NAME,
    seed: Seed = 0,
    max_keywords: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Search for the first ones only.")
    ] = None,
    per_keyword: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="The most profiles for a keyword."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the calls, days and money it would take.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a billed search.")] = False,
    rescan: Annotated[
        bool, typer.Option("--rescan", help="Search for finished keywords again.")
    ] = False,
    wait: Wait = True,
    max_requests: MaxRequests = None,
    max_dollars: MaxDollars = None,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
) -> None:
    """Search a platform for profiles, and add them or a random sample of them as feeds."""
    from assets.collection.discovery import KeywordsConfig, SampleConfig, SearchConfig, plan_search
    from pipelines.launch import launch, metadata_of
    from scrapers.collection.searching import read_keywords
    from scrapers.platforms.registry import Adapters
    from warehouse.collection.keywords import load_keywords
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    adapter = Adapters(workspace).api(platform.lower(), base_url)
    wanted = read_keywords(keywords) if keywords else load_keywords(workspace.artifacts, name)
    if not wanted:
        raise NextpollError(
            f"The dataset {name!r} has no keywords. "
            "Give --keywords FILE, or run 'nextpoll keywords URL' first."
        )
    search = SearchConfig(
        base_url=adapter.base_url,
        max_keywords=max_keywords,
        per_keyword=per_keyword,
        rescan=rescan,
        wait=wait,
        max_requests=max_requests,
        max_dollars=max_dollars,
        delay=delay,
        allow_private=allow_private or [],
    )
    _, expected = plan_search(workspace, name, adapter, wanted[:max_keywords], search)
    if dry_run:
        print(expected)
        return
    if expected.dollars and not yes and sys.stdin.isatty():
        typer.confirm(f"{expected} Go on?", abort=True, err=True)
    if keywords:
        listed = KeywordsConfig(file=str(keywords.resolve()))
        launch(workspace, "load_keywords", name, {"search_keywords": listed})
    draw = SampleConfig(
        base_url=adapter.base_url, max_keywords=max_keywords, size=sample, seed=seed
    )
    config = {"profile_hits": search, "feed_sample": draw}
    result = launch(workspace, "discover", f"{name}|{adapter.platform}", config)
    hits, added = metadata_of(result, "profile_hits"), metadata_of(result, "feed_sample")
    print(
        f"Found {counted(hits['profiles'], 'profile')} with {_spent(hits)}; "
        f"the dataset {name!r} watches {added['feeds']:,} of them."
    )


@app.command()
def collect(
    max_posts: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The newest so many posts of each feed.")
    ] = None,
    interactions: Annotated[
        bool, typer.Option("--interactions", help="Comments, two levels deep, and reposts too.")
    ] = False,
    name: Name = DEFAULT_NAME,
    max_interactions: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most comments, and reposts, of a post.")
    ] = 1000,
    rescan: Annotated[
        bool, typer.Option("--rescan", help="Read whole histories again, not only what is new.")
    ] = False,
    reparse: Annotated[
        bool, typer.Option("--reparse", help="Fetch nothing; parse the kept responses again.")
    ] = False,
    wait: Wait = True,
    max_requests: MaxRequests = None,
    max_dollars: MaxDollars = None,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
) -> None:
    """Fetch the feeds' histories. Run again, it resumes, or fetches what is new."""
    from assets.collection.histories import HistoriesConfig
    from pipelines.launch import launch, metadata_of
    from warehouse.collection.histories import feeds_by_state
    from warehouse.workspace import Workspace

    workspace = Workspace.from_environment()
    with workspace.database.read() as connection:
        if not feeds_by_state(connection, name).keys() - {"imported"}:
            raise NextpollError(
                f"The dataset {name!r} has no feeds to fetch. "
                "Add some with 'nextpoll add' or 'nextpoll discover'."
            )
    config = HistoriesConfig(
        max_posts=max_posts,
        interactions=interactions,
        max_interactions=max_interactions,
        rescan=rescan,
        reparse=reparse,
        wait=wait,
        max_requests=max_requests,
        max_dollars=max_dollars,
        delay=delay,
        allow_private=allow_private or [],
    )
    result = launch(workspace, "collect", name, {"feed_histories": config})
    found = metadata_of(result, "feed_histories")
    if reparse:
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
