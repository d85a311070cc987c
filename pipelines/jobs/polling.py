"""Live polling: its job, the sensors that launch and watch it, and the schedules around it."""

import json
import time
from contextlib import nullcontext
from typing import Any

import dagster as dg

from assets.articles import articles_meanwhile
from assets.partitions import DATASETS
from assets.polling import polled_posts, polling_health
from assets.resources import WorkspaceParam
from assets.sharing import run_shared_spider
from assets.text import text_copies
from nextpoll.errors import NextpollError
from nextpoll.polling.options import PollOptions
from nextpoll.scheduling.histories import MIN_SCORED_POSTS, WARM_UP_POSTS
from nextpoll.times import MINUTE
from pipelines.runs import waiting_partitions
from scrapers.polling.settings import PollArguments
from warehouse.datasets import dataset_names, dataset_revision
from warehouse.feeds.removal import remove_stale_copies
from warehouse.feeds.web import feed_count
from warehouse.polling import schedules
from warehouse.polling.health import polled_datasets, read_health
from warehouse.polling.pollers import living_pollers
from warehouse.polling.subscriptions import due_subscriptions
from warehouse.workspace import Workspace

_BATCH_MINUTES = 10


class PollConfig(dg.Config, PollOptions):
    """The settings of poll_feeds. Without minutes, a run is one round of the due feeds."""


@dg.op(description="Polls the dataset's due feeds, and reports to the asset polled_posts.")
def poll_due_feeds(
    context: dg.OpExecutionContext, config: PollConfig, workspace: WorkspaceParam
) -> dict[str, Any]:
    dataset = context.partition_key
    with workspace.database.read() as connection:
        if not feed_count(connection, dataset):
            raise NextpollError(f"The dataset {dataset} has no feeds to poll. Use 'nextpoll add'.")
    if config.everything:  # Here and once, since several workers may poll.
        with workspace.database.write() as connection:
            schedules.make_all_due(connection, dataset, int(time.time()))
    arguments = PollArguments(
        dataset=dataset,
        seconds=config.minutes and config.minutes * MINUTE,
        wait=config.wait and bool(config.minutes),
        delay=config.delay,
        allow_private=config.allow_private,
    )
    with articles_meanwhile(context, workspace, config) if arguments.wait else nullcontext():
        spider = "scrapers.polling.poller:PollSpider"
        counts = run_shared_spider(context, workspace, spider, arguments)
    remove_stale_copies(workspace, dataset, copies=text_copies())
    with workspace.database.read() as connection:
        version = {"dagster/data_version": str(dataset_revision(connection, dataset))}
    context.log_event(
        dg.AssetMaterialization(polled_posts.key, partition=dataset, metadata=counts, tags=version)
    )
    return counts


@dg.job(partitions_def=DATASETS, description="Poll a dataset's feeds that are due.")
def poll_feeds() -> None:
    poll_due_feeds()


check_polling = dg.define_asset_job(
    "check_polling", [polling_health], description="Report a dataset's polling health."
)
refresh_snapshot = dg.define_asset_job(
    "refresh_snapshot", ["posts"], description="Freeze and validate a dataset's present posts."
)


@dg.sensor(
    job_name=poll_feeds.name,
    minimum_interval_seconds=MINUTE,
    description="Launches one run for all due feeds of a dataset that has no poller at work.",
)
def due_feeds(context: dg.SensorEvaluationContext, workspace: WorkspaceParam) -> dg.SensorResult:
    now, waiting = int(time.time()), waiting_partitions(context.instance, poll_feeds.name)
    pushes = bool(workspace.config.polling.callback_url)
    with workspace.database.read() as connection:
        due = [
            dataset
            for dataset in dataset_names(connection)
            if dataset not in waiting
            and not living_pollers(connection, dataset, now)
            and (
                schedules.has_due_feeds(connection, dataset, now)
                or (pushes and due_subscriptions(connection, dataset, now, limit=1))
            )
        ]
    if not due:
        return dg.SensorResult(skip_reason="No feed is due that a poller is not seeing to.")
    config = dg.RunConfig(ops={poll_due_feeds.name: PollConfig(minutes=_BATCH_MINUTES)})
    return dg.SensorResult(
        [dg.RunRequest(partition_key=dataset, run_config=config) for dataset in due],
        dynamic_partitions_requests=[DATASETS.build_add_request(due)],
    )


@dg.sensor(
    job_name=check_polling.name,
    minimum_interval_seconds=5 * MINUTE,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Checks a polled dataset's health as soon as collection stops, or starts again.",
)
def collection_stopped(
    context: dg.SensorEvaluationContext, workspace: WorkspaceParam
) -> dg.SensorResult:
    stall = workspace.config.polling.stall_seconds
    now, polled = int(time.time()), _polled(workspace)
    stopped = {name for name in polled if read_health(workspace, name, now).stoppage(stall)}
    changed = sorted((stopped ^ set(json.loads(context.cursor or "[]"))) & set(polled))
    requests = [dg.RunRequest(partition_key=dataset) for dataset in changed]
    return dg.SensorResult(requests, cursor=json.dumps(sorted(stopped)))


@dg.schedule(
    job=check_polling,
    cron_schedule="0 6 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Reports the health of every polled dataset.",
)
def daily_health(workspace: WorkspaceParam) -> list[dg.RunRequest]:
    return _runs(_polled(workspace))


@dg.schedule(
    job=refresh_snapshot,
    cron_schedule="0 3 * * 1-6",
    description="Takes the polled posts into the snapshot. On Sundays, weekly_plan does.",
)
def daily_snapshot(workspace: WorkspaceParam) -> list[dg.RunRequest]:
    return _runs(_polled(workspace, with_posts=1))


@dg.schedule(
    job_name="study",
    cron_schedule="0 3 * * 0",
    description="Repeats the study of each polled dataset that has enough posts. "
    "Pollers take up its new plan by themselves.",
)
def weekly_plan(workspace: WorkspaceParam) -> list[dg.RunRequest]:
    config = {"ops": {"run_stages": {"config": {"keep_settings": True}}}}
    return _runs(_polled(workspace, with_posts=WARM_UP_POSTS + MIN_SCORED_POSTS), config)


def _polled(workspace: Workspace, with_posts: int = 0) -> list[str]:
    with workspace.database.read() as connection:
        return polled_datasets(connection, with_posts)


def _runs(datasets: list[str], config: dict[str, Any] | None = None) -> list[dg.RunRequest]:
    return [dg.RunRequest(run_key=name, partition_key=name, run_config=config) for name in datasets]
