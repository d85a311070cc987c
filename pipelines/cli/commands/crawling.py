"""``nextpoll crawl``."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.plurals import counted
from pipelines.cli.commands.crawling_analysis import web_report
from pipelines.cli.crawl_options import MaxDepth, MaxPages, Scope
from pipelines.cli.options import AllowPrivate, Delay, Name, Seed

app = typer.Typer()

_ENDINGS = {
    "exhausted": "no link was left to follow",
    "max_pages": "it reached --max-pages",
    "max_steps": "it took all its --steps",
}


@app.command()
def crawl(
    context: typer.Context,
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL...", help="The seeds.")] = None,
    strategy: Annotated[
        Literal["bfs", "multi-seed", "random-walk"] | None,
        typer.Option(help="By default bfs for one seed, and multi-seed for several."),
    ] = None,
    seeds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More seeds, one a line.")
    ] = None,
    name: Name = DEFAULT_NAME,
    scope: Scope = None,
    max_pages: MaxPages = None,
    max_depth: MaxDepth = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Steps of a random walk. [default: 5000]")
    ] = None,
    walkers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=128, help="Walkers of a random walk. [default: 8]"),
    ] = None,
    seed: Seed = 0,
    delay: Delay = None,
    allow_private: AllowPrivate = None,
    every: Annotated[
        str | None,
        typer.Option(
            metavar="PERIOD", help="Crawl again this often (12h, 7d, never) while 'ui' runs."
        ),
    ] = None,
    feeds_to: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Add the feeds that pages advertise.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Delete what the crawl holds first.")
    ] = False,
    report: Annotated[
        bool, typer.Option("--report", help="End with the analysis, as 'web-report' does.")
    ] = False,
) -> None:
    """Sample the web: breadth-first (by default to depth 10) or by a random walk.

    Run again after an interruption, it resumes. Run again after its end, it crawls again with
    conditional requests and says what changed. With no URL, it uses the options of its last run.
    """
    from assets.crawling.samples import ASSET_OF, SampleCrawlConfig, WalkConfig
    from nextpoll.crawling.outcomes import CrawlKind
    from nextpoll.webpages.urls import seed_url
    from pipelines.launch import launch, metadata_of
    from scrapers.crawling.arguments import Strategy
    from warehouse.crawling.crawls import find_crawl
    from warehouse.workspace import Workspace

    # Made canonical here, so that no password in a URL reaches the run's stored configuration.
    starts = [*map(seed_url, urls or []), *(_read_seeds(seeds) if seeds else [])]
    workspace = Workspace.from_environment()
    with workspace.database.read() as connection:
        earlier = find_crawl(connection, CrawlKind.CRAWL, name)
    usual = Strategy.MULTI_SEED if len(starts) > 1 else Strategy.BFS
    chosen = Strategy(strategy or (earlier and earlier.arguments.get("strategy")) or usual)
    walk = {key: value for key, value in (("steps", steps), ("walkers", walkers)) if value}
    if walk and chosen is not Strategy.RANDOM_WALK:
        raise NextpollError(f"--{next(iter(walk))} is for walks. Add --strategy random-walk.")
    config = (WalkConfig if chosen is Strategy.RANDOM_WALK else SampleCrawlConfig)(
        seeds=starts,
        scope=scope,
        max_pages=max_pages,
        max_depth=max_depth,
        seed=seed if _was_given(context, "seed") else None,
        delay=delay,
        allow_private=allow_private or [],
        every=every,
        feeds_to=feeds_to,
        restart=restart,
        **walk,
    )
    asset = ASSET_OF[chosen]
    result = launch(workspace, f"crawl_{asset}", name, {asset: config})
    _print_summary(name, metadata_of(result, asset), metadata_of(result, "discovered_feeds"))
    if report:
        web_report(name, seed=seed)
    else:
        print(f"To analyse it: nextpoll web-report --name {name}", file=sys.stderr)


def _was_given(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _read_seeds(path: Path) -> list[str]:
    from nextpoll.webpages.urls import seed_url
    from warehouse.reading import read_list

    urls = []
    for item in read_list(path, names=["url", "link", "seed", "domain"]):
        try:
            urls.append(seed_url(item.text))
        except NextpollError as error:
            raise NextpollError(f"{path}, line {item.row}: {error}") from None
    if not urls:
        raise NextpollError(f"{path} has no URLs. Write one a line.")
    return urls


def _print_summary(name: str, crawled: Mapping[str, Any], feeds: Mapping[str, Any]) -> None:
    queued = f", with {counted(crawled['queued'], 'URL')} still queued" if crawled["queued"] else ""
    print(
        f"Crawl {name!r}, pass {crawled['pass_number']}: {counted(crawled['pages'], 'page')}. "
        f"It ended because {_ENDINGS[crawled['ending']]}{queued}."
    )
    others = {outcome: count for outcome, count in crawled["outcomes"].items() if outcome != "ok"}
    changes = crawled["changes"] if crawled["pass_number"] > 1 else {}
    for label, counts, table in (
        ("Since the last pass", changes, "page_changes"),
        ("Also fetched", others, "urls"),
        ("Not fetched", crawled["not_fetched"], "urls"),
    ):
        if counts:
            listed = ", ".join(f"{count:,} {key}" for key, count in counts.items())
            print(f"{label}: {listed} (nextpoll export {table} --name {name}).")
    if feeds["feeds"]:
        listed = counted(feeds["feeds"], "feed")
        print(f"Advertised: {listed} (nextpoll export discovered_feeds --name {name}).")
