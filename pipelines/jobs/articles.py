"""Fetches the pages of new posts for their text."""

import time

import dagster as dg

from assets.articles import article_texts
from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from nextpoll.times import MINUTE
from pipelines.runs import waiting_partitions
from warehouse.datasets import dataset_names
from warehouse.feeds.articles import has_due_articles
from warehouse.polling.pollers import living_pollers

# A poller that waits for feeds fetches articles itself. The sensor leaves it this long to do so.
_POLLERS_SECONDS = 2 * MINUTE

fetch_articles = dg.define_asset_job(
    "fetch_articles", [article_texts], description="Fetch the articles that wait, for their text."
)


@dg.sensor(
    job=fetch_articles,
    minimum_interval_seconds=MINUTE,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Fetches the articles that wait, for the feeds that want their text.",
)
def waiting_articles(
    context: dg.SensorEvaluationContext, workspace: WorkspaceParam
) -> dg.SensorResult:
    now = int(time.time())
    busy = waiting_partitions(context.instance, fetch_articles.name, or_started=True)
    with workspace.database.read() as connection:
        due = [
            dataset
            for dataset in dataset_names(connection)
            if dataset not in busy
            and has_due_articles(
                connection,
                dataset,
                now - _POLLERS_SECONDS * bool(living_pollers(connection, dataset, now)),
            )
        ]
    if not due:
        return dg.SensorResult(skip_reason="No article waits.")
    return dg.SensorResult(
        [dg.RunRequest(partition_key=dataset) for dataset in due],
        dynamic_partitions_requests=[DATASETS.build_add_request(due)],
    )
