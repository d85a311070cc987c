"""Groups a dataset's posts into stories, and keeps them current."""

import time

import dagster as dg

from assets.partitions import DATASETS
from assets.resources import WorkspaceParam
from assets.stories import stories, story_index
from nextpoll.times import MINUTE
from pipelines.runs import waiting_partitions
from warehouse.stories.groupings import datasets_behind

group_stories = dg.define_asset_job(
    "group_stories",
    [stories, story_index],
    description="Groups a dataset's new posts into story trees, and indexes them for search.",
)


@dg.sensor(
    job=group_stories,
    minimum_interval_seconds=MINUTE,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Keeps the stories current, for every dataset that has been grouped once.",
)
def new_posts_for_stories(
    context: dg.SensorEvaluationContext, workspace: WorkspaceParam
) -> dg.SensorResult:
    with workspace.database.read() as connection:
        behind = datasets_behind(connection, time.time())
    busy = waiting_partitions(context.instance, group_stories.name, or_started=True)
    due = sorted(behind.keys() - busy)
    if not due:
        return dg.SensorResult(skip_reason="No dataset with stories has posts that wait.")
    # A run that fails without getting anywhere is not tried again until something changes.
    requests = [dg.RunRequest(f"{name}:{behind[name]}", partition_key=name) for name in due]
    return dg.SensorResult(requests, dynamic_partitions_requests=[DATASETS.build_add_request(due)])
