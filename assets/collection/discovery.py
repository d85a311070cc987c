"""From a web directory to a sample of feeds: categories, keywords, search hits, the sample."""

import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from assets.collection.histories import QueueConfig, work_off
from assets.fetching import FetchConfig, run_spider
from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.collection.keywords import directory_keywords
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.webpages.urls import seed_url
from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.searching import Estimate, draw, estimate, hits_for, read_keywords, watch
from scrapers.collection.settings import DirectoryArguments
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.guard import allowance
from scrapers.fetching.settings import FetchSettings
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
_BASE_URL = "The server to search, where it is not the platform's usual one."
_MAX_KEYWORDS = "Take only the first so many keywords."


class DirectoryConfig(FetchConfig):
    url: str | None = Field(
        default=None,
        description="Where the directory starts, such as https://curlie.org/en/. "
        "By default, where this dataset's last walk did.",
    )
    max_pages: int = Field(default=1_000_000, ge=1, description="Visit at most this many pages.")
    max_depth: int = Field(default=50, ge=0, description="Visit pages this many links down.")
    rescan: bool = Field(default=False, description="Forget the last walk instead of going on.")


class KeywordsConfig(dg.Config):
    file: str | None = Field(
        default=None, description="A file with one keyword a line, instead of the directory's."
    )
    seed: int = Field(default=0, description="Decides the order of the directory's keywords.")


class SearchConfig(QueueConfig):
    base_url: str | None = Field(default=None, description=_BASE_URL)
    max_keywords: int | None = Field(default=None, ge=1, description=_MAX_KEYWORDS)
    per_keyword: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The most profiles to take for a keyword. The default suits the platform.",
    )
    rescan: bool = Field(default=False, description="Search for finished keywords again.")


class SampleConfig(dg.Config):
    base_url: str | None = Field(default=None, description=f"{_BASE_URL} As in profile_hits.")
    max_keywords: int | None = Field(
        default=None, ge=1, description=f"{_MAX_KEYWORDS} As in profile_hits."
    )
    size: int | None = Field(default=None, ge=0, description="By default, every profile found.")
    seed: int = Field(default=0, description="The same seed draws the same sample.")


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
        found = read_keywords(Path(config.file).expanduser())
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

    outcome = work_off(context, workspace, config.arguments(dataset, SEARCH, lane))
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
    workspace: Workspace, dataset: str, adapter: ApiAdapter, wanted: list[str], config: SearchConfig
) -> tuple[list[ListingWalk], Estimate]:
    """What is left to search for, and what that will take."""
    with workspace.database.read() as connection:
        depth, rescan = config.per_keyword, config.rescan
        walks = searches_left(connection, dataset, adapter, wanted, depth, rescan)
    fetching = workspace.settings("fetching", FetchSettings)
    return walks, estimate(adapter, walks, fetching.delay_for(config.arguments(dataset, SEARCH)))


def _search_of(
    context: dg.AssetExecutionContext, workspace: Workspace, base_url: str | None
) -> tuple[str, ApiAdapter]:
    dataset, platform = context.partition_key.split("|")
    return dataset, Adapters(workspace).api(platform, base_url)
