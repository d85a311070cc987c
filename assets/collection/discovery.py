"""Searches a platform for a dataset's keywords, and adds the profiles found as feeds."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from assets.collection.histories import work_off
from assets.collection.keywords import GROUP, search_keywords
from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from scrapers.collection import options
from scrapers.collection.discovery import Discovery
from scrapers.collection.plans import SEARCH
from scrapers.platforms.registry import APIS

SEARCHES = dg.MultiPartitionsDefinition(
    {"dataset": DATASETS, "platform": dg.StaticPartitionsDefinition(sorted(APIS))}
)


class SearchConfig(dg.Config, options.SearchOptions):
    """The settings of profile_hits."""


class SampleConfig(dg.Config, options.DrawOptions):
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
    search = Discovery.of(workspace, context.partition_key, config)
    walks, expected = search.plan(config)
    say(context, str(expected))
    search.queue(walks, partial(warn, context))
    outcome = work_off(context, workspace, config, search.dataset, SEARCH, search.lane)
    hits, server = search.hits(), search.adapter.base_url
    if outcome.metadata["requests"] and not (outcome.pages or hits):
        outcome.raise_mistakes()
        raise NextpollError(f"No search at {server} succeeded. See the warnings above.")
    yield dg.MaterializeResult(
        metadata={
            "hits": len(hits),
            "profiles": len({hit.profile_key for hit in hits}),
            **outcome.metadata,
            "estimate": str(expected),
            "base_url": server,
            "max_keywords": config.max_keywords,
        }
    )
    outcome.raise_mistakes()


@dg.asset(group_name=GROUP, partitions_def=SEARCHES, kinds={"sql"}, deps=[profile_hits])
def feed_sample(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SampleConfig
) -> dg.MaterializeResult[None]:
    """The profiles that the keywords found, or a seeded sample of them, as the dataset's feeds."""
    scope = options.SearchScope(**_last_scope(context) | config.model_dump(exclude_none=True))
    search = Discovery.of(workspace, context.partition_key, scope)
    added = search.add_sample(config, int(time.time()), partial(warn, context))
    return dg.MaterializeResult(metadata={"feeds": added, "seed": config.seed})


def _last_scope(context: dg.AssetExecutionContext) -> dict[str, Any]:
    """Return what profile_hits last reported for this dataset and platform."""
    wanted = dg.AssetRecordsFilter(profile_hits.key, asset_partitions=[context.partition_key])
    for record in context.instance.fetch_materializations(wanted, limit=1).records:
        if record.asset_materialization:
            return {key: each.value for key, each in record.asset_materialization.metadata.items()}
    raise NextpollError(
        f"Nothing has been searched for {context.partition_key}. Run 'nextpoll discover' first."
    )
