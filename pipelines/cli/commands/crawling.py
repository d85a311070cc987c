"""``nextpoll crawl`` and ``nextpoll web-report``."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from nextpoll.plurals import counted
from nextpoll.terminal import say
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from nextpoll.crawling.analysis.options import AgreementOptions, AnalysisOptions
    from scrapers.crawling.arguments import WalkOptions

app = typer.Typer()

_ENDINGS = {
    "exhausted": "no link was left to follow",
    "max_pages": "it reached --max-pages",
    "max_steps": "it took all its --steps",
}


@command(app, options="scrapers.crawling.arguments:WalkOptions")
def crawl(
    options: "WalkOptions",
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL...", help="The seeds.")] = None,
    strategy: Annotated[
        Literal["bfs", "multi-seed", "random-walk"] | None,
        typer.Option(help="By default bfs for one seed, and multi-seed for several."),
    ] = None,
    seeds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More seeds, one a line.")
    ] = None,
    name: Name = DEFAULT_NAME,
    report: Annotated[
        bool, typer.Option("--report", help="End with the analysis, as 'web-report' does.")
    ] = False,
) -> None:
    """Sample the web: breadth-first (by default to depth 10) or by a random walk.

    Run again after an interruption, it resumes. Run again after its end, it crawls again with
    conditional requests and says what changed. With no URL, it uses the options of its last run.
    """
    from assets.crawling.samples import ASSET_OF
    from nextpoll.crawling.analysis.options import AgreementOptions, AnalysisOptions
    from nextpoll.crawling.outcomes import CrawlKind
    from nextpoll.webpages.urls import seed_url
    from pipelines.launch import launch, metadata_of
    from scrapers.crawling.arguments import Strategy
    from warehouse.crawling.crawls import last_arguments
    from warehouse.focus.inputs import read_seeds
    from warehouse.workspace import Workspace

    listed = read_seeds(seeds) if seeds else []
    if seeds and not listed:
        raise NextpollError(f"{seeds} has no URLs. Write one a line.")
    # Resolved here, so that no password in a URL reaches the run's stored configuration.
    starts = [*(seed_url(url, as_typed=True) for url in urls or []), *listed]
    analysis = AnalysisOptions(seed=options.seed or 0)
    workspace = Workspace.from_environment()
    with workspace.database.read() as connection:
        earlier = last_arguments(connection, CrawlKind.CRAWL, name)
    usual = Strategy.MULTI_SEED if len(starts) > 1 else Strategy.BFS
    chosen = Strategy(strategy or earlier.get("strategy") or usual)
    if chosen is not Strategy.RANDOM_WALK:
        for option in sorted(options.model_fields_set & {"steps", "walkers"}):
            raise NextpollError(f"--{option} is for walks. Add --strategy random-walk.")
    asset, options = ASSET_OF[chosen], options.model_copy(update={"seeds": starts})
    result = launch(workspace, f"crawl_{asset}", name, {asset: options})
    _print_summary(name, metadata_of(result, asset), metadata_of(result, "discovered_feeds"))
    if report:
        web_report(analysis, AgreementOptions(), name)
    else:
        say(f"To analyse it: nextpoll web-report --name {name}")


@command(
    app,
    analysis="nextpoll.crawling.analysis.options:AnalysisOptions",
    agreement="nextpoll.crawling.analysis.options:AgreementOptions",
)
def web_report(
    analysis: "AnalysisOptions", agreement: "AgreementOptions", name: Name = DEFAULT_NAME
) -> None:
    """Analyse a crawl's stored pages, and write its report and its link graph."""
    from pipelines.launch import launch, metadata_of
    from warehouse.workspace import Workspace

    config = {"page_sample": analysis, "sample_agreement": agreement}
    result = launch(Workspace.from_environment(), "analyse_crawl", name, config)
    reported = metadata_of(result, "web_report")
    print(reported["answer"])
    print(f"Report: {reported['report']}")
    print(f"Link graph: {metadata_of(result, 'link_graph')['graphml']}")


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
