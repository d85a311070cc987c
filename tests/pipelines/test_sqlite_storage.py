import sqlite3
from contextlib import closing

from alembic.script import ScriptDirectory
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.sql import get_alembic_config

from pipelines.instance import open_instance
from pipelines.launch import launch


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
