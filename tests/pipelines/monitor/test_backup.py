"""A backup is of one moment, and a restore takes only a sound one into an empty workspace."""

import sqlite3
import threading
import time
import zipfile
from contextlib import closing

import pytest

from nextpoll.errors import NextpollError
from nextpoll.posts import Post
from pipelines.jobs.monitor import BackupConfig
from pipelines.launch import launch
from tests.support import wait_until
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.polling import poll, stored
from warehouse.datasets import add_feed
from warehouse.holders import this_process
from warehouse.monitor.backup import back_up, restore
from warehouse.polling.pollers import renew_leases
from warehouse.posts import store_posts
from warehouse.tables.polling import schedules
from warehouse.workspace import Workspace


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "new").mkdir()
    with closing(Workspace(tmp_path / "new")) as workspace:
        yield workspace


def test_a_backup_under_load_restores_whole_and_polls_on(workspace, empty, tmp_path):
    now, has_ended = int(time.time()), threading.Event()
    blog = Blog([now - 500, now - 400])
    workspace.write_report("default", "<p>A report")
    (workspace.home / "nextpoll.toml").write_text("[polling]\nbudget = 12\n")

    def load():
        number = 0
        while not has_ended.is_set():
            with workspace.database.write() as connection:
                key = add_feed(connection, "busy", "f", platform="web", source="f", now=now)
                pair = [Post(f"{number}{half}", now, "x" * 2000) for half in "ab"]
                store_posts(connection, "busy", {key: pair}, now)
            number += 1

    with Blogs({"a": blog}) as blogs:
        blogs.watched_in(workspace)
        poll(workspace, time.time)
        with workspace.database.write() as connection:  # A living poller is at work on the feed.
            renew_leases(connection, "default", this_process(), now)
            connection.execute(schedules.update().values(holder=this_process()))
        writer = threading.Thread(target=load)
        writer.start()
        wait_until(lambda: rows(workspace, "SELECT count(*) FROM posts")[0][0] > 200)
        back_up(workspace, tmp_path / "copy.zip")
        has_ended.set()
        writer.join()

        restore(empty, tmp_path / "copy.zip")

        assert rows(empty, "PRAGMA integrity_check") == [("ok",)]
        assert rows(empty, "PRAGMA foreign_key_check") == []
        [(posts, revision)] = rows(
            empty, "SELECT (SELECT count(*) FROM posts), revision FROM datasets WHERE name = 'busy'"
        )
        assert posts == 2 + 2 * revision > 200
        assert (empty.home / "reports/default/index.html").read_text() == "<p>A report"
        assert empty.config.polling.budget == 12
        blog.times.append(now - 300)
        assert poll(empty, time.time, everything=True)["new_posts"] == 1
    with empty.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM datasets WHERE name = 'busy'")
    assert stored(empty) == {"a": [0, 1, 2]}


def test_the_commands_and_the_job(cli, workspace, empty, tmp_path, monkeypatch):
    cli("add", "http://127.0.0.1:1/feed", "--no-check")
    file = tmp_path / "copy.zip"
    launch(workspace, "back_up_workspace", config={"write_backup": BackupConfig(file=str(file))})
    assert "Backed up" in cli("backup", file).out and file.stat().st_mode & 0o777 == 0o600
    assert "inside the workspace" in cli("backup", workspace.home / "b.zip", status=1).err
    (tmp_path / "thesis.zip").write_text("mine")
    assert "no earlier backup" in cli("backup", tmp_path / "thesis.zip", status=1).err
    assert "is not empty" in cli("restore", file, status=1).err

    monkeypatch.setenv("NEXTPOLL_HOME", str(empty.home))
    assert "nothing to back up" in cli("backup", file, status=1).err
    assert "Restored" in cli("restore", file).out

    assert "127.0.0.1:1/feed" in cli("export", "feeds").out
    with closing(sqlite3.connect(empty.dagster_home / "history" / "runs.db")) as runs:
        assert runs.execute("SELECT count(*) FROM runs").fetchone() == (2,)


def test_a_damaged_backup_is_refused_and_leaves_nothing(workspace, empty, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    _ = workspace.database
    back_up(workspace, good)
    whole = good.read_bytes()
    with zipfile.ZipFile(good) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    pages = members["warehouse.sqlite"]

    def packed(changes):
        with zipfile.ZipFile(bad, "w") as archive:
            for name, content in (members | changes).items():
                if content is not None:
                    archive.writestr(name, content)
        return bad.read_bytes()

    middle = len(whole) // 2
    for content in (
        b"",
        whole[:middle],
        whole[:middle] + bytes(8) + whole[middle + 8 :],
        packed({"warehouse.sqlite": pages[:-8192] + b"\xff" * 8192}),
        packed({"warehouse.sqlite": b""}),
        packed({"warehouse.sqlite": None}),
        packed({"nextpoll-backup.json": b"[]"}),
        packed({"../outside": b"x"}),
        packed({"nameless": b"x"}).replace(b"nameless", b"\0ameless"),
    ):
        bad.write_bytes(content)
        with pytest.raises(NextpollError, match="is damaged, or is no backup"):
            restore(empty, bad)
        assert list(empty.home.iterdir()) == []
    with pytest.raises(NextpollError, match="No such file"):
        restore(empty, tmp_path / "missing.zip")


def test_on_postgresql_both_name_its_tools(tmp_path):
    for act in (back_up, restore):
        with pytest.raises(NextpollError, match="pg_dump and pg_restore"):
            act(Workspace(tmp_path, "postgresql://nobody@127.0.0.1:1/none"), tmp_path / "b.zip")
