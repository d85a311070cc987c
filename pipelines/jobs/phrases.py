"""The job that indexes a site, and the schedule that keeps every index fresh."""

from collections.abc import Iterator

import dagster as dg

from assets.phrases import GROUP, PagesConfig
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.phrases.revisits import TICK
from nextpoll.times import HOUR, MINUTE
from pipelines.jobs.crawling import due_crawls
from warehouse.phrases.sites import all_sites

index_site = dg.define_asset_job(
    "index_site",
    dg.AssetSelection.groups(GROUP),
    description="Indexes a site's hard phrases. Name the site as a partition; the first time, "
    "give its url and the glossary's path.",
)


@dg.schedule(
    job=index_site,
    cron_schedule=f"*/{TICK // MINUTE} * * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Reads each indexed site's sitemaps again and fetches the pages that are due, "
    "at most once in min_interval_hours.",
)
def recrawl_sites(
    context: dg.ScheduleEvaluationContext, workspace: WorkspaceParam
) -> Iterator[dg.RunRequest]:
    every = workspace.config.phrases.min_interval_hours * HOUR
    with workspace.database.read() as connection:
        indexed = {site.name for site in all_sites(connection) if site.indexed_revision}
    config = dg.RunConfig(ops={"site_pages": PagesConfig(fetch="due")})
    for crawl in due_crawls(
        context, workspace, index_site.name, CrawlKind.SITE, TICK, lambda _: every
    ):
        if crawl.name in indexed:
            yield dg.RunRequest(run_key=crawl.name, partition_key=crawl.name, run_config=config)
