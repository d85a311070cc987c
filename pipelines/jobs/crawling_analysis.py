"""The job that takes a crawl from its stored pages to its report."""

import dagster as dg

from assets.crawling.analysis import GROUP
from pipelines.jobs.crawling import recrawl_bfs, recrawl_multi_seed, recrawl_random_walk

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
