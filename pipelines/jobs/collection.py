"""These jobs find feeds, collect their histories, and let old data go."""

import time

import dagster as dg

from assets.collection.discovery import feed_sample, profile_hits
from assets.collection.histories import feed_histories
from assets.collection.keywords import category_tree, search_keywords
from assets.resources import WorkspaceParam
from assets.text import text_copies
from warehouse.feeds.removal import apply_retention

keywords = dg.define_asset_job(
    "keywords",
    [category_tree, search_keywords],
    description="Walks a web directory's categories into a dataset's search keywords.",
)
load_keywords = dg.define_asset_job(
    "load_keywords",
    [search_keywords],
    description="Takes a dataset's search keywords from a file, or anew from its categories.",
)
discover = dg.define_asset_job(
    "discover",
    [profile_hits, feed_sample],
    description="Searches one platform for the keywords, and adds the profiles as feeds.",
)
collect = dg.define_asset_job(
    "collect",
    [feed_histories],
    description="Fetches the histories of a dataset's feeds. Several runs can share the work.",
)


@dg.op(description="Deletes raw responses and blanks text, as [retention] says.")
def expire_old_data(context: dg.OpExecutionContext, workspace: WorkspaceParam) -> None:
    context.add_output_metadata(apply_retention(workspace, time.time(), copies=text_copies()))


@dg.job(description="Applies [retention] of nextpoll.toml to every dataset.")
def retention() -> None:
    expire_old_data()


daily_retention = dg.ScheduleDefinition(
    name="daily_retention",
    job=retention,
    cron_schedule="40 2 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Deletes raw responses and blanks text once [retention] says that they are old.",
)
