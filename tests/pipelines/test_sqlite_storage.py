import sqlite3
from contextlib import closing

import dagster as dg
from alembic.script import ScriptDirectory
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.sql import get_alembic_config

from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support import wait_until


def test_each_of_dagsters_files_is_marked_with_its_newest_revision(workspace):
    run_id = launch(workspace, "retention").run_id
    config = get_alembic_config(sqlite_run_storage.__file__)
    newest = ScriptDirectory.from_config(config).get_current_head()

    for name in ("runs", "index", "schedules", run_id):
        (path,) = workspace.dagster_home.rglob(f"{name}.db")
        with closing(sqlite3.connect(path)) as file:
            assert file.execute("SELECT * FROM alembic_version").fetchall() == [(newest,)], name


def test_queries_share_an_engine_but_no_connection(workspace):
    with open_instance(workspace) as instance:
        storage = instance.run_storage
        with storage.connect() as one, storage.connect() as other:
            assert one.engine is other.engine
            assert one.connection.driver_connection is not other.connection.driver_connection


def test_a_connection_is_used_again_sees_new_rows_and_ends_with_the_instance(workspace):
    with open_instance(workspace) as instance:
        storage = instance.run_storage
        storage.set_cursor_values({"a": "1", "b": "2", "c": "3"})
        with storage.connect() as connection:
            first = connection.connection.driver_connection
            (unfinished := connection.exec_driver_sql("SELECT * FROM kvs")).fetchone()
        with closing(sqlite3.connect(workspace.dagster_home / "history/runs.db")) as other, other:
            other.execute("UPDATE kvs SET value = 'new'")

        assert storage.get_cursor_values({"a"}) == {"a": "new"}
        with storage.connect() as connection:
            assert connection.connection.driver_connection is first
        del unfinished

    assert list(workspace.dagster_home.rglob("*-wal")) == []


def test_whoever_watches_a_run_learns_of_each_event_at_once(workspace):
    with open_instance(workspace) as instance:
        run, seen = instance.add_run(dg.DagsterRun("job")), []
        instance.report_engine_event("Before.", run)
        instance.watch_event_logs(run.run_id, None, lambda entry, _: seen.append(entry.message))

        for message in ("One.", "Two."):
            instance.report_engine_event(message, run)
            wait_until(lambda message=message: message in seen)
