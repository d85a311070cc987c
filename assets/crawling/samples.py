"""Samples of the web, and what is taken from their pages."""

import re
import time
from collections.abc import Mapping
from typing import Any

import dagster as dg
from pydantic import Field

from assets.fetching import FetchConfig, run_spider
from assets.partitions import CRAWLS, DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from nextpoll.names import checked_name
from scrapers.crawling.arguments import SampleArguments, Strategy, sample_arguments
from scrapers.fetching.guard import allowance
from warehouse.crawling.crawls import Crawl, find_crawl
from warehouse.crawling.results import advertised_feeds
from warehouse.database import Connection
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.workspace import Workspace

GROUP = "web_sampling"
ASSET_OF = {strategy: strategy.name.lower() for strategy in Strategy}

# Blogs advertise one of these for each post.
_COMMENTS = re.compile(r"comments feed$|kommentar-feed$|^comments on", re.IGNORECASE)
_SPIDERS = {
    Strategy.BFS: "scrapers.crawling.breadth_first:BreadthFirstSpider",
    Strategy.MULTI_SEED: "scrapers.crawling.breadth_first:MultiSeedSpider",
    Strategy.RANDOM_WALK: "scrapers.crawling.random_walk:RandomWalkSpider",
}


class CrawlLimits(FetchConfig):
    """What samples, sites and topics can all be told.

    No field has a value by default: without seeds, those not given stay as in the last run.
    """

    scope: str | None = Field(
        default=None,
        description="The hosts to stay on: the seeds' own (host), their registrable domains "
        "(domain), any, or a public suffix such as .de. At first, host.",
    )
    max_pages: int | None = Field(default=None, ge=1, description="Stop after this many pages.")
    max_depth: int | None = Field(
        default=None, ge=0, description="Follow at most this many links from a seed."
    )
    seed: int | None = Field(
        default=None, ge=0, description="The same seed gives the same result. At first, 0."
    )


class SampleCrawlConfig(CrawlLimits):
    seeds: list[str] = Field(
        default=[],
        description="The URLs to start from. With none, the crawl runs as it last did: it "
        "resumes if it was interrupted, and is crawled again if it had ended.",
    )
    every: str | None = Field(
        default=None, description="Crawl again this often, such as 12h or 7d; 'never' stops that."
    )
    feeds_to: str | None = Field(
        default=None, description="The dataset that advertised feeds are added to."
    )
    restart: bool = Field(default=False, description="Delete what the crawl holds first.")


class WalkConfig(SampleCrawlConfig):
    steps: int | None = Field(
        default=None, ge=1, description="Steps of all walkers together. At first, 5,000."
    )
    walkers: int | None = Field(
        default=None, ge=1, le=128, description="Walkers that step side by side. At first, 8."
    )


class FeedsConfig(dg.Config):
    dataset: str | None = Field(
        default=None,
        description="The dataset to add the feeds to. By default the crawl's feeds_to, if any.",
    )


def crawl_metadata(result: Mapping[str, Any]) -> dict[str, Any]:
    """What a ``CrawlSpider`` returned, for the UI."""
    return {"pages": result["outcomes"].get("ok", 0), **result}


def _sample(
    context: dg.AssetExecutionContext,
    workspace: Workspace,
    strategy: Strategy,
    config: SampleCrawlConfig,
) -> dg.MaterializeResult[None]:
    name = context.partition_key
    with workspace.database.read() as connection:
        earlier = find_crawl(connection, CrawlKind.CRAWL, name)
    given = config.model_dump(exclude_defaults=True)
    arguments = sample_arguments(name, strategy, given, earlier.arguments if earlier else {})
    started = time.monotonic()
    result = run_spider(context, workspace, _SPIDERS[strategy], arguments)
    seconds = round(time.monotonic() - started, 1)
    return dg.MaterializeResult(metadata={**crawl_metadata(result), "seconds": seconds})


@dg.asset(partitions_def=CRAWLS, group_name=GROUP, kinds={"scrapy", "sql"})
def bfs(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SampleCrawlConfig
) -> dg.MaterializeResult[None]:
    """Pages and links reached level by level from a seed, by default to depth 10."""
    return _sample(context, workspace, Strategy.BFS, config)


@dg.asset(partitions_def=CRAWLS, group_name=GROUP, kinds={"scrapy", "sql"})
def multi_seed(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SampleCrawlConfig
) -> dg.MaterializeResult[None]:
    """Pages and links reached level by level from many seeds at once, with one seen-set."""
    return _sample(context, workspace, Strategy.MULTI_SEED, config)


@dg.asset(partitions_def=CRAWLS, group_name=GROUP, kinds={"scrapy", "sql"})
def random_walk(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: WalkConfig
) -> dg.MaterializeResult[None]:
    """Pages and links met by a seeded random walk, with the number of visits to each."""
    return _sample(context, workspace, Strategy.RANDOM_WALK, config)


def _crawl_of(context: dg.AssetExecutionContext, connection: Connection) -> Crawl:
    name = context.partition_key
    crawl = find_crawl(connection, CrawlKind.CRAWL, name)
    if crawl is None or not crawl.pass_number:
        raise NextpollError(f"There is no crawl {name!r}. Run 'nextpoll crawl URL --name {name}'.")
    return crawl


@dg.asset(partitions_def=CRAWLS, deps=ASSET_OF.values(), group_name=GROUP, kinds={"parquet"})
def page_metadata(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """One row per distinct page, with all its metadata and numeric features; and the links."""
    from warehouse.crawling.frames import link_table, page_table

    with workspace.database.read() as connection:
        crawl = _crawl_of(context, connection)
        tables = {"pages": page_table(connection, crawl), "links": link_table(connection, crawl)}
    tags = {key: crawl.arguments[key] for key in ("strategy", "scope", "seeds", "seed")}
    tags |= {"pass_number": crawl.pass_number, "ending": crawl.ending}
    for name, table in tables.items():
        workspace.artifacts.write_table(f"crawls/{crawl.name}/{name}.parquet", table, tags)
    counts = {"dagster/row_count": len(tables["pages"]), "links": len(tables["links"])}
    return dg.MaterializeResult(metadata={**counts, "pass_number": crawl.pass_number})


@dg.asset(partitions_def=CRAWLS, deps=ASSET_OF.values(), group_name=GROUP, kinds={"sql"})
def discovered_feeds(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: FeedsConfig
) -> dg.MaterializeResult[None]:
    """The feeds that a crawl's pages advertise. Given a dataset, they are added to it."""
    with workspace.database.read() as connection:
        crawl = _crawl_of(context, connection)
    dataset = config.dataset or SampleArguments.model_validate(crawl.arguments).feeds_to
    return dg.MaterializeResult(metadata=add_feeds(context, workspace, crawl, dataset))


def add_feeds(
    context: dg.AssetExecutionContext,
    workspace: Workspace,
    crawl: Crawl,
    dataset: str | None,
    numbers: list[int] | None = None,
) -> dict[str, Any]:
    """Add the feeds of a crawl's pages, or of those numbered, and return metadata about them."""
    with workspace.database.read() as connection:
        found = advertised_feeds(connection, crawl.key, numbers)
    metadata = {"feeds": len(found), "commonest": [feed.url for feed in found[:10]]}
    if dataset is None:
        return metadata
    with workspace.database.write() as connection:
        titles = {feed.url: feed.title for feed in found if not _COMMENTS.search(feed.title or "")}
        added = watch_urls(connection, checked_name(dataset), titles, int(time.time()))
        # The hosts that the user named or allowed for the crawl, never those that pages named.
        allowed = [*crawl.arguments["seeds"], *crawl.arguments["allow_private"]]
        allow_hosts(connection, dataset, map(allowance, allowed))
    context.instance.add_dynamic_partitions(str(DATASETS.name), [dataset])
    say(context, f"Added {added:,} of {len(found):,} advertised feeds to the dataset {dataset!r}.")
    return {**metadata, "dataset": dataset, "added": added}
