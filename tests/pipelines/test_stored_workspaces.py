"""What a release stored opens, whole, in every later one."""

import json
import sqlite3
import tarfile
from contextlib import closing

import dagster as dg
import numpy as np
import polars as pl
import pytest

import nextpoll
from nextpoll.scheduling.policy import LONGEST_INTERVAL, SHORTEST_INTERVAL
from nextpoll.stories.stream import StreamPost
from nextpoll.study.tables import STUDY_TABLES
from nextpoll.times import DAY
from pipelines.history import purge
from pipelines.instance import open_instance
from tests.support import stored_polling
from tests.support.collection import column
from tests.support.histories import START
from tests.support.platforms import Clock
from tests.support.stored_workspace import FOLDER
from tests.support.stories import import_posts, members, update
from warehouse.study.desks import Desk
from warehouse.study.plans import read_plan
from warehouse.study.shelf import Shelf

RELEASES = ["0.1.0"]


@pytest.fixture(params=RELEASES)
def folder(request, workspace):
    with tarfile.open(FOLDER / f"{request.param}.tar.xz") as archive:
        archive.extractall(workspace.home.parent, filter="data")
    return workspace.home.parent


@pytest.fixture
def facts(folder):
    return json.loads((folder / "facts.json").read_text())


def numbers(workspace, blog):
    query = "SELECT post_id FROM posts JOIN feeds ON feeds.key = feed_key WHERE feed_id = '{}'"
    return sorted(map(int, column(workspace, query.format(stored_polling.address(blog)))))


def test_a_released_workspace_opens_whole(folder, cli, workspace):
    exports = json.loads((folder / "exports.json").read_text())

    assert {"posts", "feeds", "pages", "links", "phrases", "relevance", "stories"} <= {
        export["table"] for export in exports
    }
    for export in exports:
        lines = cli("export", export["table"], "--name", export["name"], "--format", "jsonl").out
        rows = [json.loads(line) for line in lines.splitlines()]
        # Later releases may add columns.
        assert [{name: row[name] for name in export["rows"][0]} for row in rows] == export["rows"]

    plan = read_plan(workspace.artifacts, "default")
    for policy in map(plan.policy_for, plan.assigned):
        interval = policy.advance(
            policy.new_state(), START, np.arange(START - 9000, START, 900), 10
        )
        assert SHORTEST_INTERVAL <= interval < LONGEST_INTERVAL
    assert "Valparaiso" in cli("search", "harbour").out
    assert "0 grouped now" in cli("stories").out
    assert cli("lookup", "rotation", "--name", "site").out.startswith("http://127.0.0.1")


def test_its_study_is_the_first_kept_one_and_outlives_a_new_snapshot(folder, cli, workspace):
    report = (workspace.home / "reports/default/index.html").read_bytes()
    posts = pl.read_parquet(workspace.home / "artifacts/posts/default.parquet")

    Desk(Shelf(workspace, "default")).freeze()

    (row,) = map(json.loads, cli("export", "studies", "--format", "jsonl").out.splitlines())
    study = nextpoll.read_study(row["study_id"])
    assert row["live"] and 0 < row["delay_ratio"] == study.metrics["delay_ratio"]
    assert (study.folder / "index.html").read_bytes() == report
    assert all(len(study.table(name).columns) for name in STUDY_TABLES)
    assert study.table("snapshot")["post_id"].equals(posts["post_id"])
    assert study.table("replay")["policy"].n_unique() == 24


def test_its_story_ids_outlast_an_older_post(folder, workspace):
    released = members(workspace)
    import_posts(workspace, [StreamPost("older", 10**9, "Chess olympiad opens in Budapest")])

    assert update(workspace) > sum(map(len, released.values()))  # All were grouped again.

    now = members(workspace)
    assert len(released) == 2
    assert all(now[address] == posts for address, posts in released.items())


def test_its_runs_can_be_read_and_only_the_routine_ones_are_purged(facts, workspace):
    with open_instance(workspace) as instance:
        runs = {
            run.run_id: [run.job_name, run.status.value, len(instance.all_logs(run.run_id))]
            for run in instance.get_runs()
        }
        assert runs == facts["runs"]
        assert all(instance.get_job_snapshot(run.job_snapshot_id) for run in instance.get_runs())
        plan = instance.get_latest_materialization_event(dg.AssetKey("polling_plan"))
        assert runs[plan.run_id][0] == "evaluate_study"
        assert {"default", "history", "imported"} <= set(instance.get_dynamic_partitions("dataset"))

        # Each of them was launched by hand, or is the latest of its kind.
        assert purge(workspace, instance, facts["now"] + 1000 * DAY) == 0
        assert all(instance.all_logs(run_id) for run_id in runs)


def test_its_poller_goes_on_as_the_releases_did(facts, cli, workspace):
    clock = Clock(facts["now"])
    cli("pause", *stored_polling.unserved_feeds(workspace))
    with stored_polling.serving(facts["times"], clock) as (_, requests):
        stored_polling.follow(workspace, clock, clock.now + stored_polling.HOLD_SECONDS - 1)
        assert not [request for request in requests if request.path[1:] in stored_polling.BUSY]
        polls = stored_polling.next_polls(workspace, clock, facts["now"])

    assert polls == facts["next_polls"]
    assert next(r.query for r in requests if r.path == "/busy") == {"paged": "3"}
    assert numbers(workspace, "busy") == list(range(45))
    assert column(workspace, "SELECT count(*) FROM gaps") == [0]


def test_a_poller_that_has_lost_the_states_polls_at_other_times(facts, cli, workspace):
    """Otherwise the test above could not tell going on from starting afresh."""
    clock = Clock(facts["now"])
    cli("pause", *stored_polling.unserved_feeds(workspace))
    with workspace.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM policy_memories")
    with stored_polling.serving(facts["times"], clock):
        polls = stored_polling.next_polls(workspace, clock, facts["now"])

    assert {"forecast", "nutch"} <= {
        name for name, times in polls.items() if times != facts["next_polls"][name]
    }


def test_only_a_state_that_took_in_a_date_before_1970_is_dropped(folder, workspace):
    with closing(sqlite3.connect(workspace.home / "warehouse.sqlite")) as released, released:
        query = "SELECT feed_key FROM policy_memories ORDER BY feed_key"
        (misled,), *others = released.execute(query)
        released.execute(
            "UPDATE posts SET published_at = -62135596800 "
            f"WHERE key = (SELECT min(key) FROM posts WHERE feed_key = {misled})"
        )

    assert column(workspace, query) == [key for (key,) in others]


def test_its_collection_goes_on_from_the_stored_page(facts, cli, workspace):
    with stored_polling.serving(facts["times"], Clock(facts["now"])) as (_, requests):
        cli("collect", "--name", "history", "--delay", 0)

    assert requests[0].query == {"paged": "3"}
    assert numbers(workspace, "archive") == list(range(len(facts["times"]["archive"])))
