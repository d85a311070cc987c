"""From a web directory, or a file, to a dataset's search keywords."""

from pathlib import Path

import dagster as dg

from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.progress import warn
from assets.resources import WorkspaceParam
from nextpoll.collection.keywords import directory_keywords
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.webpages.urls import seed_url
from scrapers.collection import options
from scrapers.collection.searching import read_keywords
from warehouse.collection import keywords

GROUP = "discovery"


class DirectoryConfig(dg.Config, options.DirectoryOptions):
    """The settings of category_tree."""


class KeywordsConfig(dg.Config, options.KeywordOptions):
    """The settings of search_keywords."""


@dg.asset(group_name=GROUP, partitions_def=DATASETS, kinds={"scrapy", "sql"})
def category_tree(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: DirectoryConfig
) -> dg.MaterializeResult[None]:
    """One row per category of a web directory. An interrupted walk resumes."""
    dataset = context.partition_key
    with workspace.database.read() as connection:
        url = seed_url(config.url) if config.url else keywords.directory_start(connection, dataset)
    if url is None:
        raise NextpollError(
            f"The dataset {dataset!r} has no directory yet. Give category_tree a url, or take the "
            "keywords from a file with the job load_keywords."
        )
    arguments = options.DirectoryArguments(name=dataset, seeds=[url], **config.model_dump())
    run_spider(context, workspace, "scrapers.collection.directory:DirectorySpider", arguments)
    with workspace.database.read() as connection:
        progress = keywords.progress_of(connection, dataset)
    if unvisited := progress.waiting + progress.failed:
        warn(context, f"Keywords may be missing, with {counted(unvisited, 'category')} unread.")
    metadata = {"categories": sum(progress) - 1, "not_visited": unvisited}
    return dg.MaterializeResult(metadata={**metadata, "start": url})


@dg.asset(
    group_name=GROUP,
    partitions_def=DATASETS,
    kinds={"parquet"},
    deps=[category_tree],
    metadata={"optional_deps": True},
)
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
        raise NextpollError(
            f"There are no keywords for {dataset!r}: no term occurs twice among its categories. "
            "Walk a larger directory with 'nextpoll keywords', or give a list with --keywords FILE."
        )
    keywords.save_keywords(workspace.artifacts, dataset, found, config.model_dump())
    return dg.MaterializeResult(metadata={"keywords": len(found), "first": found[:20]})
