"""For each way of sampling the web, a job, and a schedule that crawls again; and the analysis."""

import time
from collections.abc import Iterator

import dagster as dg

from assets.crawling.analysis import GROUP
from assets.crawling.samples import ASSET_OF
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from pipelines.runs import waiting_partitions
from scrapers.crawling.arguments import Strategy
from warehouse.crawling.crawls import list_crawls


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
        cron_schedule="*/5 * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Crawls again each {strategy} sample whose period ('every') has passed.",
    )
    def recrawls(
        context: dg.ScheduleEvaluationContext, workspace: WorkspaceParam
    ) -> Iterator[dg.RunRequest]:
        waiting = waiting_partitions(context.instance, job.name)
        with workspace.database.read() as connection:
            crawls = list_crawls(connection, CrawlKind.CRAWL)
        for crawl in crawls:
            every = crawl.arguments.get("every_seconds")
            ours = crawl.arguments.get("strategy") == strategy and crawl.name not in waiting
            if ours and every and crawl.is_due(every, time.time()):
                yield dg.RunRequest(run_key=crawl.name, partition_key=crawl.name)

    return recrawls


recrawl_bfs, recrawl_multi_seed, recrawl_random_walk = map(_recrawls, Strategy)

analyse_crawl = dg.define_asset_job(
    "analyse_crawl",
    dg.AssetSelection.assets("page_metadata") | dg.AssetSelection.groups(GROUP),
    description="Rates a crawl's attributes, clusters its pages, measures its links and writes "
    "the report. It fetches nothing.",
)


@dg.run_status_sensor(
    run_status=dg.DagsterRunStatus.SUCCESS,
    monitored_jobs=[each.job for each in (recrawl_bfs, recrawl_multi_seed, recrawl_random_walk)],
    request_job=analyse_crawl,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Analyses a crawl that the UI or a schedule has run.",
)
def analyse_after_crawl(context: dg.RunStatusSensorContext) -> dg.RunRequest:
    run = context.dagster_run
    return dg.RunRequest(run_key=run.run_id, partition_key=run.tags["dagster/partition"])
