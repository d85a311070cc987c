"""Adds feeds to a dataset."""

from functools import partial
from typing import Any

import dagster as dg

from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.progress import warn
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from nextpoll.feeds.listings import checked_selector
from nextpoll.names import checked_name
from scrapers.feeds.options import AddOptions
from scrapers.feeds.sources import AddArguments, read_sources
from scrapers.feeds.wishes import with_options
from warehouse.paths import users_folder


class AddConfig(dg.Config, AddOptions):
    """The settings of add_feeds."""


class NotAddedError(NextpollError):
    """Some sources that were named could not be added. ``result`` tells of those that were."""

    def __init__(self, result: dict[str, Any]) -> None:
        self.result = result
        self.problems = result["problems"] or [
            "No feed was added. List an address or a handle on each line."
        ]
        super().__init__(" ".join(self.problems))


@dg.op(description="Finds the feed behind each source and watches it. Stores no posts.")
def add_sources(
    context: dg.OpExecutionContext, config: AddConfig, workspace: WorkspaceParam
) -> dg.Output[dict[str, Any]]:
    if not config.sources:
        raise NextpollError("There is nothing to add. List addresses or handles under sources.")
    sources = read_sources(config.sources, users_folder(), partial(warn, context))
    arguments = AddArguments(
        dataset=checked_name(config.dataset),
        sources=with_options(sources, config, partial(warn, context)),
        check=config.check,
        full_text=config.full_text,
        selector=config.selector and checked_selector(config.selector),
        delay=config.delay,
        allow_private=config.allow_private,
    )
    result = run_spider(context, workspace, "scrapers.feeds.spider:AddSpider", arguments)
    if result["feeds"]:
        context.instance.add_dynamic_partitions(str(DATASETS.name), [config.dataset])
    if result["problems"] or not result["accepted"]:
        raise NotAddedError(result)
    return dg.Output(result, metadata=result)


@dg.job(description="Watch feeds, given as addresses, handles, OPML files or lists.")
def add_feeds() -> None:
    add_sources()
