"""A run that did not do its work fails, and materializes nothing."""

import dagster as dg
import pytest

from nextpoll.errors import NextpollError
from pipelines.instance import open_instance
from pipelines.jobs.study import WholeStudyConfig
from pipelines.launch import launch
from scrapers.feeds.options import AddOptions
from tests.support.blogs import Blog, Blogs
from tests.support.http import Response
from warehouse.collection.keywords import load_keywords, save_keywords


def materialized(workspace):
    with open_instance(workspace) as instance:
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION
        return [e for run in instance.get_run_ids() for e in instance.all_logs(run, of_type=kind)]


@pytest.mark.parametrize(
    ("job", "partition", "cause"),
    [
        ("import_posts", "mine", "nothing to import"),
        ("study", "mine", "has no posts"),
        ("collect", "mine", "no feeds to fetch"),
        ("discover", "mine|bluesky", "has no keywords"),
        ("discover", "mine|myspace", "Use one of bluesky"),
        ("discover", "mine", "Write it as DATASET"),
        ("add_feeds", None, "nothing to add"),
    ],
)
def test_a_job_with_nothing_to_work_on(cli, workspace, job, partition, cause):
    cli("add", "http://127.0.0.1:1/feed", "--no-check", "--name", "other")

    with pytest.raises(NextpollError, match=cause):
        launch(workspace, job, partition)

    assert materialized(workspace) == []


def test_stored_keywords_outlast_a_run_that_finds_none(workspace):
    save_keywords(workspace.artifacts, "default", ["birds"], {})

    with pytest.raises(NextpollError):
        launch(workspace, "load_keywords", "default")

    assert load_keywords(workspace.artifacts, "default") == ["birds"]


def test_a_source_that_is_no_feed_fails_the_run(workspace):
    with pytest.raises(NextpollError, match="Cannot add"):
        launch(workspace, "add_feeds", config={"add_sources": AddOptions(sources=["no such"])})

    with open_instance(workspace) as instance:
        assert [run.is_failure for run in instance.get_runs()] == [True]


def test_a_collection_that_gets_no_page(cli, workspace):
    with Blogs({"a": Blog([1], answer=Response("<html>Not a feed"))}) as blogs:
        blogs.watched_in(workspace)

        assert "No feed could be fetched" in cli("collect", "--delay", 0, status=1).err

    assert materialized(workspace) == []


def test_a_total_budget_replaces_the_launchpads_own():
    assert WholeStudyConfig(total_budget=100).budget is None
    with pytest.raises(NextpollError, match="Keep one"):
        WholeStudyConfig(total_budget=100, budget=2)
