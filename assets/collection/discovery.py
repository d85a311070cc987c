"""From a web directory to a sample of feeds: categories, keywords, search hits, the sample."""

import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from assets.collection.histories import queue_arguments, work_off
from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.collection.keywords import directory_keywords
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.webpages.urls import seed_url
from scrapers.collection import options
from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.searching import Estimate, draw, estimate, hits_for, read_keywords, watch
from scrapers.collection.settings import DirectoryArguments
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.guard import allowance
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.registry import APIS, Adapters
from warehouse.collection import keywords
from warehouse.collection.tasks import State, count_tasks
from warehouse.hosts import allow_hosts
from warehouse.workspace import Workspace

GROUP = "discovery"
SEARCHES = dg.MultiPartitionsDefinition(
    {"dataset": DATASETS, "platform": dg.StaticPartitionsDefinition(sorted(APIS))}
)


class DirectoryConfig(dg.Config, options.DirectoryOptions):
    """The settings of category_tree."""


class KeywordsConfig(dg.Config, options.KeywordOptions):
    """The settings of search_keywords."""


class SearchConfig(dg.Config, options.SearchOptions):
    """The settings of profile_hits."""


class SampleConfig(dg.Config, options.SampleOptions):
    """The settings of feed_sample. Its server and keywords are by default the last search's."""


@dg.asset(group_name=GROUP, partitions_def=DATASETS, kinds={"scrapy", "sql"})
def category_tree(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: DirectoryConfig
) -> dg.MaterializeResult[None]:
    """One row per category of a web directory. An interrupted walk resumes."""
    dataset = context.partition_key
    with workspace.database.read() as connection:
        url = seed_url(config.url) if config.url else keywords.directory_start(connection, dataset)
    if url is None:
        warn(context, "No directory is named. Give category_tree a url.")
        return dg.MaterializeResult(metadata={"categories": 0})
    arguments = DirectoryArguments(dataset=dataset, url=url, **config.model_dump(exclude={"url"}))
    run_spider(context, workspace, "scrapers.collection.directory:DirectorySpider", arguments)
    with workspace.database.read() as connection:
        counts = keywords.count_categories(connection, dataset)
    if unvisited := counts[State.WAITING] + counts[State.FAILED]:
        warn(context, f"Keywords may be missing, with {counted(unvisited, 'category')} unread.")
    metadata = {"categories": sum(counts.values()) - 1, "not_visited": unvisited}
    return dg.MaterializeResult(metadata={**metadata, "start": url})


@dg.asset(group_name=GROUP, partitions_def=DATASETS, kinds={"parquet"}, deps=[category_tree])
def search_keywords(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: KeywordsConfig
) -> dg.MaterializeResult[None]:
    """One row per keyword, in the order in which every platform is searched."""
    dataset = context.partition_key
    if config.file:
        found = read_keywords(Path(config.file))
    else:
        with workspace.database.read() as connection:
            found = directory_keywords(keywords.category_paths(connection, dataset), config.seed)
    if not found:
        warn(context, "No term occurs twice among the categories, so there are no keywords.")
    keywords.save_keywords(workspace.artifacts, dataset, found, config.model_dump())
    return dg.MaterializeResult(metadata={"keywords": len(found), "first": found[:20]})


@dg.asset(
    group_name=GROUP,
    partitions_def=SEARCHES,
    kinds={"scrapy", "sql"},
    deps=[search_keywords],
    output_required=False,
)
def profile_hits(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SearchConfig
) -> Iterator[dg.MaterializeResult[None]]:
    """One row per keyword and profile that it found, with the rank. Searches resume."""
    dataset, adapter = _search_of(context, workspace, config.base_url)
    lane, database = search_lane(dataset, adapter), workspace.database
    wanted = keywords.load_keywords(workspace.artifacts, dataset)[: config.max_keywords]
    walks, expected = plan_search(workspace, dataset, adapter, wanted, config)
    if skipped := [keyword for keyword in wanted if not adapter.search(keyword, None)]:
        how_many = counted(len(skipped), "keyword")
        warn(context, f"{adapter.label} cannot search for {how_many}, such as {skipped[0]!r}.")
    say(context, str(expected))
    if walks:
        adapter.request(walks[0].call)  # A missing credential shows before anything is queued.
    with database.write() as connection:
        queue_searches(connection, lane, walks)
        if adapter.base_url != adapter.default_base_url:
            allow_hosts(connection, dataset, [allowance(adapter.base_url)])

    outcome = work_off(context, workspace, queue_arguments(config, dataset, SEARCH, lane))
    hits = hits_for(database, dataset, adapter, wanted)
    yield dg.MaterializeResult(
        metadata={
            "hits": len(hits),
            "profiles": len({hit.profile_key for hit in hits}),
            **outcome.metadata,
            "estimate": str(expected),
        }
    )
    outcome.raise_mistakes()
    if outcome.metadata["requests"] and not (outcome.pages or hits):
        raise NextpollError(f"No search at {adapter.base_url} succeeded. See the warnings above.")


@dg.asset(group_name=GROUP, partitions_def=SEARCHES, kinds={"sql"}, deps=[profile_hits])
def feed_sample(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SampleConfig
) -> dg.MaterializeResult[None]:
    """The profiles that the keywords found, or a seeded sample of them, as the dataset's feeds."""
    dataset, adapter = _search_of(context, workspace, config.base_url)
    wanted = keywords.load_keywords(workspace.artifacts, dataset)[: config.max_keywords]
    hits = hits_for(workspace.database, dataset, adapter, wanted)
    with workspace.database.read() as connection:
        waiting = count_tasks(connection, dataset, SEARCH, search_lane(dataset, adapter))
    sample = draw(hits, config.size, config.seed)
    if config.size is not None and waiting[State.WAITING]:
        warn(context, "The sample is drawn once the search has finished. Run it again to go on.")
        sample = []
    elif config.size is not None and len(sample) < config.size:
        warn(context, f"The sample is short: the search found {counted(len(sample), 'profile')}.")
    watch(workspace.database, dataset, adapter, sample, int(time.time()))
    return dg.MaterializeResult(metadata={"feeds": len(sample), "seed": config.seed})


def plan_search(
    workspace: Workspace,
    dataset: str,
    adapter: ApiAdapter,
    wanted: list[str],
    config: options.SearchOptions,
) -> tuple[list[ListingWalk], Estimate]:
    """What is left to search for, and what that will take."""
    with workspace.database.read() as connection:
        depth, rescan = config.per_keyword, config.rescan
        walks = searches_left(connection, dataset, adapter, wanted, depth, rescan)
    fetching = workspace.config.fetching
    delay = fetching.delay_seconds if config.delay is None else config.delay
    return walks, estimate(adapter, walks, delay)


def _search_of(
    context: dg.AssetExecutionContext, workspace: Workspace, base_url: str | None
) -> tuple[str, ApiAdapter]:
    dataset, platform = context.partition_key.split("|")
    return dataset, Adapters(workspace).api(platform, base_url)
