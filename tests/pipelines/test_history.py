"""Dagster's history stays bounded, and keeps what a user would miss."""

import tarfile
import time
import uuid

import dagster as dg
import pytest
from dagster._core.scheduler.instigation import InstigatorType, TickStatus
from dagster._core.storage.compute_log_manager import ComputeIOType

from nextpoll.times import DAY, HOUR
from pipelines import history
from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support.stored_workspace import FOLDER
from warehouse.datasets import add_feed

SCHEDULED, SENSED = {"dagster/schedule_name": "daily"}, {"dagster/sensor_name": "new_posts"}


@pytest.fixture
def instance(workspace):
    with open_instance(workspace) as opened:
        yield opened


def add_run(instance, job, tags=(), partition="default", status="SUCCESS"):
    tags = {"dagster/partition": partition, **dict(tags)}
    run = dg.DagsterRun(job, str(uuid.uuid4()), tags=tags, status=dg.DagsterRunStatus[status])
    return instance.add_run(run).run_id


def left_after(workspace, instance, days):
    history.purge(workspace, instance, time.time() + days * DAY)
    return instance.get_run_ids()[::-1]


def traces(workspace, instance, run_id):
    """The files and the tables that mention a run."""
    found = {path.suffix or "logs" for path in workspace.dagster_home.rglob(f"{run_id}*")}
    stores = [
        (instance.event_log_storage.index_connection, ("event_logs", "asset_check_executions")),
        (instance.run_storage.connect, ("runs", "run_tags")),
    ]
    for connect, tables in stores:
        with connect() as connection:
            query = f"SELECT 1 FROM {{}} WHERE run_id = '{run_id}'"
            found |= {t for t in tables if connection.exec_driver_sql(query.format(t)).first()}
    return found


@pytest.mark.postgres
def test_a_purged_run_leaves_nothing_behind(workspace, instance):
    with workspace.database.write() as connection:
        add_feed(connection, "default", "feed", platform="web", source="feed", now=0)
    old, orphaned, latest = (launch(workspace, "check_polling", "default").run_id for _ in range(3))
    for run_id in (old, orphaned, latest):
        key = [run_id, "compute_logs", "step"]
        with instance.compute_log_manager.open_log_stream(key, ComputeIOType.STDERR) as log:
            log.write("Output")
    instance.delete_run(orphaned)  # As the release's purge did, and as the UI does.
    everything = traces(workspace, instance, latest)
    assert everything >= {"logs", "event_logs", "asset_check_executions", "runs", "run_tags"}
    assert traces(workspace, instance, orphaned)

    assert left_after(workspace, instance, 6) == [old, latest]
    assert left_after(workspace, instance, 8) == [latest]

    assert traces(workspace, instance, old) == traces(workspace, instance, orphaned) == set()
    assert traces(workspace, instance, latest) == everything
    with instance.event_log_storage.index_connection() as connection:
        stray = "SELECT * FROM asset_event_tags WHERE event_id NOT IN (SELECT id FROM event_logs)"
        assert not connection.exec_driver_sql(stray).all()


@pytest.mark.postgres
def test_what_a_user_would_miss_is_kept(workspace, instance):
    stage = history.inherited_tags(dg.DagsterRun("study", tags=SCHEDULED))
    by_hand = history.inherited_tags(dg.DagsterRun("study"))
    for tags in (SCHEDULED, SENSED, stage):
        add_run(instance, "collect", tags)
    add_run(instance, "collect", SCHEDULED, status="FAILURE")
    kept = [
        add_run(instance, "collect", by_hand),
        add_run(instance, "collect", SCHEDULED | {"dagster/parent_run_id": "other"}),
        add_run(instance, "collect", SCHEDULED, status="STARTED"),
        add_run(instance, "collect", SCHEDULED, partition="other"),
        add_run(instance, "collect", by_hand),
        add_run(instance, "collect", SCHEDULED),
    ]

    assert left_after(workspace, instance, 8) == kept


@pytest.mark.postgres
def test_each_partitions_latest_materialization_outlives_later_runs(workspace, instance):
    @dg.op
    def report(context):
        if key := context.run.tags.get("key"):
            context.log_event(dg.AssetMaterialization("table", partition=key))

    @dg.job
    def reporting():
        report()

    _, a, b, _, last = (
        reporting.execute_in_process(instance=instance, tags=SENSED | {"key": key}).run_id
        for key in ("a", "a", "b", "", "")
    )

    assert left_after(workspace, instance, 8) == [a, b, last]
    assert instance.get_materialized_partitions(dg.AssetKey("table")) == {"a", "b"}


def test_frequent_runs_are_bounded_by_number_too(workspace, instance, monkeypatch):
    monkeypatch.setattr(history, "_MOST_AUTOMATIC_SUCCESSES", 2)
    monkeypatch.setattr(history, "_MOST_BY_HAND", 3)
    failed = add_run(instance, "group_stories", SENSED, status="FAILURE")
    sensed, polls, from_cron = (
        [add_run(instance, *kind) for _ in range(5)]
        for kind in [("group_stories", SENSED), ("poll_feeds",), ("import_posts",)]
    )

    assert left_after(workspace, instance, 0) == [failed, *sensed[-2:], *polls, *from_cron]
    assert left_after(workspace, instance, 8) == [sensed[-1], polls[-1], *from_cron[-3:]]


def test_a_backlog_goes_in_portions_and_then_once_an_hour(workspace, instance, monkeypatch):
    monkeypatch.setattr(history, "_MOST_DELETED_IN_PASSING", 2)
    later, counts = time.time() + 8 * DAY, []
    for added, now in [(4, later), (0, later), (1, later), (0, later + HOUR)]:
        for _ in range(added):
            add_run(instance, "check_polling")
        history.purge_in_passing(workspace, instance, now)
        counts.append(instance.get_runs_count())

    assert counts == [2, 1, 2, 1]


@pytest.mark.parametrize(("edit", "days"), [("", 2), ("# Mine.\n", 90)])
def test_a_released_dagster_yaml_is_renewed_unless_it_was_edited(workspace, edit, days):
    with tarfile.open(FOLDER / "0.1.0.tar.xz") as archive:
        released = archive.extractfile("home/dagster/dagster.yaml").read().decode()
    workspace.dagster_home.mkdir()
    (workspace.dagster_home / "dagster.yaml").write_text(released + edit)

    with open_instance(workspace) as instance:
        kept = instance.get_tick_retention_settings(InstigatorType.SCHEDULE)

    assert kept[TickStatus.SKIPPED] == days
    assert min(kept.values()) > 0
