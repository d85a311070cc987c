"""Collects the feeds' histories, by running the queue of tasks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg

from assets.fetching import run_spider
from assets.partitions import DATASETS
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from assets.sharing import run_shared_spider
from assets.text import text_copies
from nextpoll.errors import NextpollError
from nextpoll.plurals import counted
from nextpoll.quotas import dollars
from scrapers.collection.histories import HistoryRound
from scrapers.collection.options import HistoryOptions, QueueOptions
from scrapers.collection.plans import COLLECT
from scrapers.collection.raw import reparse
from scrapers.collection.settings import QueueArguments
from warehouse.collection.tasks import TaskLane, TaskState, count_tasks
from warehouse.feeds.removal import apply_retention
from warehouse.workspace import Workspace


class HistoriesConfig(dg.Config, HistoryOptions):
    """The settings of feed_histories."""


@dataclass(frozen=True)
class QueueOutcome:
    metadata: dict[str, Any]
    pages: int
    mistakes: list[str]

    def raise_mistakes(self) -> None:
        """Fail for the servers that refused, once the work of the others has been reported."""
        if self.mistakes:
            raise NextpollError(" ".join(self.mistakes))


def work_off(
    context: dg.AssetExecutionContext,
    workspace: Workspace,
    options: QueueOptions,
    dataset: str,
    job: str,
    lane: TaskLane | None = None,
) -> QueueOutcome:
    """Run the queue's waiting tasks of one job, with the workers if there are any."""

    def left() -> dict[TaskState, int]:
        with workspace.database.read() as connection:
            return count_tasks(connection, dataset, job, lane)

    apply_retention(workspace, time.time(), copies=text_copies())
    given = options.model_dump(include=set(QueueOptions.model_fields))
    arguments = QueueArguments(dataset=dataset, job=job, lane=lane, **given)
    spider = "scrapers.collection.worker:QueueSpider"
    # Each worker would count a run's own cap anew.
    capped = arguments.max_requests is not None or arguments.max_dollars is not None
    run = run_spider if capped else run_shared_spider
    result = run(context, workspace, spider, arguments) if left()[TaskState.WAITING] else {}
    counts = left()
    metadata = {
        "requests": result.get("requests", 0),
        "dollars": dollars(result.get("microdollars", 0)),
        "tasks_waiting": counts[TaskState.WAITING],
        "tasks_failed": counts[TaskState.FAILED],
    }
    if unfinished := counts[TaskState.WAITING] + counts[TaskState.FAILED]:
        warn(context, f"{counted(unfinished, 'task')} left unfinished. Run it again to go on.")
    return QueueOutcome(metadata, result.get("pages", 0), result.get("mistakes", []))


@dg.asset(
    group_name="collection",
    partitions_def=DATASETS,
    kinds={"scrapy", "sql"},
    deps=["feed_sample", "discovered_feeds", "topic_feeds"],
    metadata={"optional_deps": True},
    output_required=False,
)
def feed_histories(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: HistoriesConfig
) -> Iterator[dg.MaterializeResult[None]]:
    """The profile and past posts of each feed, with their counts, comments and reposts."""
    dataset = context.partition_key
    histories = HistoryRound.begin(workspace, dataset)
    if config.reparse:
        parsed = reparse(workspace, dataset, lambda message: say(context, message))
        outcome = QueueOutcome(dict(parsed), pages=0, mistakes=[])
    else:
        histories.queue(config)
        outcome = work_off(context, workspace, config, dataset, COLLECT)
        if outcome.metadata["requests"] and outcome.metadata["tasks_failed"] and not outcome.pages:
            outcome.raise_mistakes()
            raise NextpollError("No feed could be fetched. See the warnings above.")
    revision, totals = histories.totals()
    if outcome.mistakes:
        say(context, f"Stored {counted(totals['new_posts'], 'new post')}.")
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(str(revision)), metadata=totals | outcome.metadata
    )
    outcome.raise_mistakes()
