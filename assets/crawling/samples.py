"""Samples of the web, and what is taken from their pages."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg
from pydantic import Field

from assets.fetching import run_spider
from assets.partitions import CRAWLS, DATASETS
from assets.progress import say
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from scrapers.crawling.arguments import SampleOptions, Strategy, WalkOptions, sample_arguments
from scrapers.crawling.feeds import watch_feeds
from warehouse.crawling.crawls import Crawl, last_arguments, started_crawl
from warehouse.crawling.frames import write_crawled
from warehouse.crawling.results import advertised_feeds
from warehouse.workspace import Workspace

GROUP = "web_sampling"
ASSET_OF = {strategy: strategy.name.lower() for strategy in Strategy}

_SPIDERS = {
    Strategy.BFS: "scrapers.crawling.breadth_first:BreadthFirstSpider",
    Strategy.MULTI_SEED: "scrapers.crawling.breadth_first:MultiSeedSpider",
    Strategy.RANDOM_WALK: "scrapers.crawling.random_walk:RandomWalkSpider",
}


class SampleCrawlConfig(dg.Config, SampleOptions):
    """The settings of a breadth-first crawl."""


class WalkConfig(dg.Config, WalkOptions):
    """The settings of a random walk."""


class FeedsConfig(dg.Config):
    dataset: str | None = Field(
        default=None,
        description="The dataset to add the feeds to. By default the crawl's feeds_to, if any.",
    )


def crawl_metadata(result: Mapping[str, Any]) -> dict[str, Any]:
    """Turn what a ``CrawlSpider`` returned into metadata."""
    return {"pages": result["outcomes"].get("ok", 0), **result}


def _sample(
    context: dg.AssetExecutionContext, workspace: Workspace, strategy: Strategy, config: dg.Config
) -> dg.MaterializeResult[None]:
    name = context.partition_key
    with workspace.database.read() as connection:
        earlier = last_arguments(connection, CrawlKind.CRAWL, name)
    arguments = sample_arguments(name, strategy, config.model_dump(exclude_defaults=True), earlier)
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


def _of_any_sample(kind: str) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    return dg.asset(
        partitions_def=CRAWLS,
        deps=ASSET_OF.values(),
        metadata={"optional_deps": True},  # A crawl has one strategy.
        group_name=GROUP,
        kinds={kind},
    )


@_of_any_sample("parquet")
def page_metadata(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """One row per distinct page, with all its metadata and numeric features; and the links."""
    with workspace.database.read() as connection:
        crawl = started_crawl(connection, CrawlKind.CRAWL, context.partition_key)
    rows = write_crawled(workspace, crawl)
    counts = {"dagster/row_count": rows["pages"], "links": rows["links"]}
    return dg.MaterializeResult(metadata={**counts, "pass_number": crawl.pass_number})


@_of_any_sample("sql")
def discovered_feeds(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: FeedsConfig
) -> dg.MaterializeResult[None]:
    """The feeds that a crawl's pages advertise. Given a dataset, they are added to it."""
    with workspace.database.read() as connection:
        crawl = started_crawl(connection, CrawlKind.CRAWL, context.partition_key)
    dataset = config.dataset or crawl.arguments["feeds_to"]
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
        added = watch_feeds(connection, dataset, crawl, found, int(time.time()))
    context.instance.add_dynamic_partitions(str(DATASETS.name), [dataset])
    say(context, f"Added {added:,} of {len(found):,} advertised feeds to the dataset {dataset!r}.")
    return {**metadata, "dataset": dataset, "added": added}
