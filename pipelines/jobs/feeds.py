"""Adds feeds to a dataset."""

from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.progress import warn
from assets.resources import WorkspaceParam
from nextpoll.names import checked_name
from scrapers.feeds.options import AddOptions
from scrapers.feeds.sources import AddArguments, read_sources


class AddConfig(dg.Config, AddOptions):
    """The settings of add_feeds."""


@dg.op(description="Finds the feed behind each source and watches it. Stores no posts.")
def add_sources(
    context: dg.OpExecutionContext, config: AddConfig, workspace: WorkspaceParam
) -> dg.Output[dict[str, Any]]:
    arguments = AddArguments(
        dataset=checked_name(config.dataset),
        sources=read_sources(config.sources, Path.cwd(), partial(warn, context)),
        check=config.check,
        delay=config.delay,
        allow_private=config.allow_private,
    )
    result = run_spider(context, workspace, "scrapers.feeds.spider:AddSpider", arguments)
    if result["feeds"]:
        context.instance.add_dynamic_partitions(str(DATASETS.name), [config.dataset])
    return dg.Output(result, metadata=result)


@dg.job(description="Watch feeds, given as addresses, handles, OPML files or lists.")
def add_feeds() -> None:
    add_sources()
