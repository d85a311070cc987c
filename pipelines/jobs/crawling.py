"""For each way of sampling the web, a job, and a schedule that crawls again; and the analysis."""

import time
from collections.abc import Callable, Iterator

import dagster as dg

from assets.crawling.analysis import GROUP
from assets.crawling.samples import ASSET_OF
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind, Ending
from nextpoll.crawling.periods import has_passed
from nextpoll.times import MINUTE
from pipelines.runs import waiting_partitions
from scrapers.crawling.arguments import Strategy
from warehouse.crawling.crawls import Crawl, find_crawl, list_crawls
from warehouse.crawling.results import last_fetched_at
from warehouse.workspace import Workspace

_TICK = 5 * MINUTE


def due_crawls(
    context: dg.ScheduleEvaluationContext,
    workspace: Workspace,
    job_name: str,
    kind: CrawlKind,
    tick: int,
    period_of: Callable[[Crawl], float | None],
) -> Iterator[Crawl]:
    """Yield the crawls whose period has passed, and that are neither running nor about to."""
    waiting, now = waiting_partitions(context.instance, job_name), time.time()
    with workspace.database.read() as connection:
        crawls = list_crawls(connection, kind)
    for crawl in crawls:
        period, is_busy = period_of(crawl), crawl.name in waiting or crawl.is_running(now)
        if period is not None and not is_busy and has_passed(period, crawl.tried_at, now, tick):
            yield crawl


def _period(crawl: Crawl) -> float | None:
    return crawl.arguments.get("every_seconds")


def _recrawls(strategy: Strategy) -> dg.ScheduleDefinition:
    asset = ASSET_OF[strategy]
    job = dg.define_asset_job(
        f"crawl_{asset}",
        [asset, "discovered_feeds"],
        description=f"Samples the web by {strategy}. Name the crawl as a partition; give seeds.",
    )

    @dg.schedule(
        name=f"recrawl_{asset}",
        job=job,
        cron_schedule=f"*/{_TICK // MINUTE} * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Crawls again each {strategy} sample whose period ('every') has passed.",
    )
    def recrawls(
        context: dg.ScheduleEvaluationContext, workspace: WorkspaceParam
    ) -> Iterator[dg.RunRequest]:
        for crawl in due_crawls(context, workspace, job.name, CrawlKind.CRAWL, _TICK, _period):
            if crawl.arguments["strategy"] == strategy:
                yield dg.RunRequest(run_key=crawl.name, partition_key=crawl.name)

    return recrawls


recrawl_bfs, recrawl_multi_seed, recrawl_random_walk = map(_recrawls, Strategy)

analyse_crawl = dg.define_asset_job(
    "analyse_crawl",
    dg.AssetSelection.assets("page_metadata") | dg.AssetSelection.groups(GROUP),
    description="Rates a crawl's attributes, clusters its pages, measures its links and writes "
    "the report. It fetches nothing.",
)


def _crawl_of(run: dg.DagsterRun) -> str | None:
    """Name the crawl that a run fetched without analysing it, by a job or from the asset's page."""
    assets = {key.to_user_string() for key in run.asset_selection or ()}
    assets = assets or {run.job_name.removeprefix("crawl_")}
    is_ours = "web_report" not in assets and not assets.isdisjoint(ASSET_OF.values())
    return run.tags.get("dagster/partition") if is_ours else None


@dg.run_status_sensor(
    run_status=dg.DagsterRunStatus.SUCCESS,
    request_job=analyse_crawl,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Analyses a crawl that the UI or a schedule has run.",
)
def analyse_after_crawl(context: dg.RunStatusSensorContext) -> dg.RunRequest | None:
    run = context.dagster_run
    name = _crawl_of(run)
    return dg.RunRequest(run_key=run.run_id, partition_key=name) if name else None


@dg.run_status_sensor(
    run_status=dg.DagsterRunStatus.FAILURE,
    request_job=analyse_crawl,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Rewrites the report of a crawl that failed or was cut short, so that it says so.",
)
def analyse_after_failed_crawl(
    context: dg.RunStatusSensorContext, workspace: WorkspaceParam
) -> dg.RunRequest | None:
    run = context.dagster_run
    name = _crawl_of(run)
    with workspace.database.read() as connection:
        crawl = find_crawl(connection, CrawlKind.CRAWL, name) if name else None
        if (
            crawl
            and crawl.ending in (None, Ending.FAILED)
            and last_fetched_at(connection, crawl.key)
        ):
            return dg.RunRequest(run_key=run.run_id, partition_key=name)
    return None
