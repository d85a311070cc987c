"""A round of a focused crawl, the sensor that starts the next, and the sweep of the band."""

import time
from collections.abc import Iterator

import dagster as dg

from assets.focus import band_sweep, focused_pages, topic_feeds, topic_model
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from pipelines.runs import waiting_partitions
from warehouse.crawling.crawls import list_crawls
from warehouse.focus.questions import answers_revision

focus = dg.define_asset_job(
    "focus",
    [focused_pages, topic_model, topic_feeds],
    description="Crawls a topic until only questions are left. Name the topic as a partition; "
    "give its first round relevant and irrelevant URLs. Answer in 'nextpoll serve'.",
)

sweep = dg.define_asset_job(
    "sweep_band",
    [band_sweep],
    description="Simulates a topic's crawl with other bands, against a file of known answers.",
)


@dg.sensor(
    job=focus,
    minimum_interval_seconds=10,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Starts the next round of each topic that has new answers.",
)
def answers_arrived(
    context: dg.SensorEvaluationContext, workspace: WorkspaceParam
) -> Iterator[dg.RunRequest]:
    busy = waiting_partitions(context.instance, focus.name, or_started=True)
    with workspace.database.read() as connection:
        topics = list_crawls(connection, CrawlKind.TOPIC)
        revisions = [answers_revision(connection, topic.key) for topic in topics]
    for topic, revision in zip(topics, revisions, strict=True):
        is_behind = topic.checkpoint.get("learnt", revision) < revision
        if is_behind and topic.name not in busy and not topic.is_running(time.time()):
            yield dg.RunRequest(run_key=f"{topic.name}:{revision}", partition_key=topic.name)
