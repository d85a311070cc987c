"""The main text of the pages that posts link to."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator

import dagster as dg

from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.polling import polled_posts
from assets.progress import warn
from assets.resources import WorkspaceParam
from nextpoll.errors import NextpollError
from nextpoll.options import FetchOptions
from nextpoll.times import DAY
from scrapers.articles.options import ArticleArguments, ArticleOptions
from scrapers.fetching import process
from warehouse.feeds import articles as queue
from warehouse.workspace import Workspace

_SPIDER = "scrapers.articles.spider:ArticleSpider"
_LOOK_AGAIN_SECONDS = 5
_AFTER_FAILURE_SECONDS = 60
_STOPPING_SECONDS = 5


class ArticlesConfig(dg.Config, ArticleOptions):
    """The settings of article_texts."""


@dg.asset(
    partitions_def=DATASETS,
    deps=[polled_posts],
    group_name="polling",
    kinds={"scrapy", "sql"},
    metadata={"optional_deps": True},
)
def article_texts(
    context: dg.AssetExecutionContext, config: ArticlesConfig, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """The main text of each new post's page, for the feeds that want it, as posts.full_text."""
    dataset, now = context.partition_key, int(time.time())
    with workspace.database.write() as connection:
        if not queue.wants_articles(connection, dataset):
            raise NextpollError(
                f"No feed of {dataset} wants article text. "
                "Choose some with 'nextpoll override FEED --full-text'."
            )
        if config.earlier_days is not None:
            queue.queue_earlier(connection, dataset, int(now - config.earlier_days * DAY), now)
        if config.retry:
            queue.queue_again(connection, dataset, now)
    counts = run_spider(context, workspace, _SPIDER, _arguments(dataset, config))
    with workspace.database.read() as connection:
        totals = queue.article_counts(connection, dataset)
    return dg.MaterializeResult(metadata={**counts, "dagster/row_count": totals["stored"]})


@contextlib.contextmanager
def articles_meanwhile(
    context: dg.OpExecutionContext, workspace: Workspace, options: FetchOptions
) -> Iterator[None]:
    """Fetch articles in a process of their own while a poller runs, and report to the asset."""
    dataset, has_ended = context.partition_key, threading.Event()

    def totals() -> Counter[str]:
        with workspace.database.read() as connection:
            return Counter(queue.article_counts(connection, dataset))

    def work() -> None:
        pause = 0
        while not has_ended.wait(pause):
            pause = _LOOK_AGAIN_SECONDS
            try:
                with workspace.database.read() as connection:
                    is_due = queue.has_due_articles(connection, dataset, int(time.time()))
                if is_due:
                    arguments = _arguments(dataset, options, wait=True)
                    process.run_spider(workspace, _SPIDER, arguments, stop=has_ended)
            except (NextpollError, process.SpiderCrashedError) as error:
                pause = _AFTER_FAILURE_SECONDS
                if not has_ended.is_set():
                    warn(context, f"Articles are not being fetched: {error}")

    before, worker = totals(), threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        yield
    finally:
        has_ended.set()
        worker.join(_STOPPING_SECONDS)
    if counts := dict(totals() - before):
        report = dg.AssetMaterialization(article_texts.key, partition=dataset, metadata=counts)
        context.log_event(report)


def _arguments(dataset: str, options: FetchOptions, wait: bool = False) -> ArticleArguments:
    return ArticleArguments(
        dataset=dataset, wait=wait, delay=options.delay, allow_private=options.allow_private
    )
