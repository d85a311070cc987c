"""From a dataset's keywords to the profiles that they find, and a sample of those as feeds."""

import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from assets.collection.histories import queue_arguments, work_off
from assets.collection.keywords import GROUP, search_keywords
from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from scrapers.collection import options
from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.searching import Estimate, draw, estimate, hits_for, watch
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.guard import allowance
from scrapers.platforms.api import ApiAdapter
from scrapers.platforms.registry import APIS, Adapters
from warehouse.collection import keywords
from warehouse.collection.tasks import State, count_tasks
from warehouse.hosts import allow_hosts
from warehouse.workspace import Workspace

SEARCHES = dg.MultiPartitionsDefinition(
    {"dataset": DATASETS, "platform": dg.StaticPartitionsDefinition(sorted(APIS))}
)


class SearchConfig(dg.Config, options.SearchOptions):
    """The settings of profile_hits."""


class SampleConfig(dg.Config, options.SampleOptions):
    """The settings of feed_sample. Its server and keywords are by default the last search's."""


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
    wanted = wanted_keywords(workspace, dataset)[: config.max_keywords]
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
            "base_url": adapter.base_url,
            "max_keywords": config.max_keywords,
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
    searched = _last_search(context)
    dataset, adapter = _search_of(context, workspace, config.base_url or searched.get("base_url"))
    most = config.max_keywords or searched.get("max_keywords")
    wanted = wanted_keywords(workspace, dataset)[:most]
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


def wanted_keywords(workspace: Workspace, dataset: str) -> list[str]:
    if found := keywords.load_keywords(workspace.artifacts, dataset):
        return found
    raise NextpollError(
        f"The dataset {dataset!r} has no keywords. Run 'nextpoll keywords URL' first, or give "
        "--keywords FILE, which the job load_keywords takes."
    )


def plan_search(
    workspace: Workspace,
    dataset: str,
    adapter: ApiAdapter,
    wanted: list[str],
    config: options.SearchOptions,
) -> tuple[list[ListingWalk], Estimate]:
    """Work out what is left to search for, and what that will take."""
    with workspace.database.read() as connection:
        depth, rescan = config.per_keyword, config.rescan
        walks = searches_left(connection, dataset, adapter, wanted, depth, rescan)
    delay = queue_arguments(config, dataset, SEARCH).delay_under(workspace.config.fetching)
    return walks, estimate(adapter, walks, delay)


def _last_search(context: dg.AssetExecutionContext) -> dict[str, Any]:
    """Return what profile_hits last reported for this dataset and platform."""
    wanted = dg.AssetRecordsFilter(profile_hits.key, asset_partitions=[context.partition_key])
    for record in context.instance.fetch_materializations(wanted, limit=1).records:
        if record.asset_materialization:
            return {key: each.value for key, each in record.asset_materialization.metadata.items()}
    raise NextpollError(
        f"Nothing has been searched for {context.partition_key}. Run 'nextpoll discover' first."
    )


def _search_of(
    context: dg.AssetExecutionContext, workspace: Workspace, base_url: str | None
) -> tuple[str, ApiAdapter]:
    dataset, platform = context.partition_key.split("|")
    return dataset, Adapters(workspace).api(platform, base_url)
