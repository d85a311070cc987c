import csv
import json
import time
import urllib.request

import dagster as dg
import pytest

from nextpoll.times import DAY, HOUR
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.jobs import polling
from pipelines.launch import launch
from tests.support.blogs import Blog, Blogs
from tests.support.http import Response, Server
from tests.support.platforms import Clock
from tests.support.polling import configure, poll


@pytest.fixture
def instance(workspace):
    with open_instance(workspace) as opened:
        yield opened


def definitions(workspace):
    return {"repository_def": defs.get_repository_def(), "resources": {"workspace": workspace}}


def tick(sensor, workspace, instance, cursor=None):
    given = {"instance_ref": instance.get_ref(), "cursor": cursor, **definitions(workspace)}
    with dg.build_sensor_context(**given) as context:
        return sensor.evaluate_tick(context)


def exported(cli, table):
    return list(csv.DictReader(cli("export", table).out.splitlines()))


def test_from_adding_feeds_to_reading_their_posts(cli, workspace, instance, web):
    now = int(time.time())
    blogs = {"good": Blog([now - DAY, now - 60]), "bad": Blog([], answer=Response(status=500))}
    with Blogs(blogs) as server:
        good, bad = map(server.address, blogs)
        assert "no feeds yet" in cli("status").out
        assert "Use 'nextpoll add'" in cli("poll", "--once", status=1).err
        assert "(2 added)" in cli("add", good, bad, "--delay", 0).out
        assert exported(cli, "posts") == []
        [request] = tick(polling.due_feeds, workspace, instance).run_requests
        assert dg.validate_run_config(defs.resolve_job_def("poll_feeds"), request.run_config)

        polled = cli("poll", "--once", "--delay", 0)

    assert polled.out == "Feeds polled: 1, requests: 2, new posts: 2, failed: 1.\n"
    assert f"Warning: {bad}: the server answered 500.\n" in polled.err
    assert tick(polling.due_feeds, workspace, instance).run_requests == []
    reported = instance.get_latest_materialization_event(dg.AssetKey("polled_posts"))
    assert reported.asset_materialization.tags["dagster/data_version"] == "1"

    status = json.loads(cli("status", "--json").out)
    assert (status["stoppage"], status["failing"][0]["feed_id"]) == (None, bad)
    assert "the server answered 500" in cli("status").out
    assert "its policy, forecast, chose" in cli("status", good).out
    assert "not one feed" in cli("status", "other", status=1).err
    assert [row["outcome"] for row in exported(cli, "polls")].count("failed") == 1
    assert f'xmlUrl="{good}"' in cli("opml").out

    first, second = map(json.loads, cli("stream").out.splitlines())
    assert (first["post_id"], second["post_id"]) == ("0", "1")
    with urllib.request.urlopen(
        f"{web}/datasets/default/posts.jsonl?cursor={first['cursor']}"
    ) as rest:
        assert json.load(rest) == second
    assert cli("stream", "--cursor", second["cursor"]).out == ""

    cli("pause", bad)
    cli("override", good, "--policy", "lru-3", "--weight", 2)
    assert "cannot be an interval" in cli("override", good, "--interval", "5s", status=1).err
    feeds = [
        (row["state"], row["policy"], bool(row["next_poll_at"])) for row in exported(cli, "feeds")
    ]
    assert feeds == [("paused", "forecast", False), ("active", "lru-3", True)]
    cli("resume", bad)
    assert json.loads(cli("status", "--json").out)["due"] == 2

    configure(workspace, "[polling]\nkeep_run_days = 1e-9")
    launch(workspace, "purge_poll_runs")
    jobs = [run.job_name for run in instance.get_runs()]
    assert jobs == ["purge_poll_runs", "poll_feeds", "add_feeds"]


@pytest.mark.postgres
def test_stopped_collection_fails_the_check_and_tells_the_webhook(
    cli, workspace, instance, monkeypatch
):
    clock = Clock(int(time.time()) - 20 * HOUR)
    blog = Blog([*range(clock.now - 50, clock.now), clock.now + 40, clock.now + 80])
    with Blogs({"blog": blog}, clock) as server, Server(lambda _: Response()) as webhook:
        monkeypatch.setenv("NEXTPOLL_WEBHOOK_URL", f"{webhook.url}/T0KEN")
        server.watched_in(workspace)
        poll(workspace, clock)
        clock.now, blog.window = clock.now + 100, 1
        poll(workspace, clock, everything=True)

        stopped = cli("status", "--check", status=1)
        noticed = tick(polling.collection_stopped, workspace, instance)
        assert [request.partition_key for request in noticed.run_requests] == ["default"]
        assert not tick(
            polling.collection_stopped, workspace, instance, noticed.cursor
        ).run_requests
        poll(workspace, time.time)
        cli("status", "--check")

    assert "Collection has stopped" in stopped.err
    assert "Measured delay   20s" in stopped.out
    [alert] = webhook.requests
    assert "have been due for" in json.loads(alert.body)["text"]
    key = dg.AssetCheckKey(dg.AssetKey("polling_health"), "collection_is_running")
    history = instance.event_log_storage.get_asset_check_execution_history(key, 5)
    assert [record.status.value for record in history] == ["SUCCEEDED", "FAILED"]
    assert len(exported(cli, "gaps")) == 1

    for schedule in (polling.daily_health, polling.daily_snapshot, polling.weekly_plan):
        with dg.build_schedule_context(instance, **definitions(workspace)) as context:
            [request] = schedule.evaluate_tick(context).run_requests
        assert dg.validate_run_config(defs.resolve_job_def(schedule.job_name), request.run_config)
