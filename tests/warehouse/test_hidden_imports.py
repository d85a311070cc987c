"""An import in many transactions, with readers and other writers between any two of them."""

import gzip
import itertools
import json
import os
import resource
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.posts import Post
from warehouse.datasets import SAMPLE_PLATFORM, add_feed, dataset_names
from warehouse.errors import DiskFullError
from warehouse.exporter import export_batches
from warehouse.exports import find_export
from warehouse.feeds.removal import delete_feeds
from warehouse.feeds.web import watch_urls
from warehouse.imports import hidden, store
from warehouse.imports.options import ImportOptions
from warehouse.polling.tail import lines_after
from warehouse.posts import store_posts
from warehouse.study.snapshots import read_snapshot
from warehouse.tables.imports import imported_files, skipped_rows, unfinished_import
from warehouse.tables.posts import datasets, feeds, posts
from warehouse.workspace import Workspace

NOW = 1_800_000_000
IMPORTED = {(feed, str(number)) for feed in ("watched", "new") for number in range(6)}
STALLED_IMPORT = """
import pathlib, sys, time
from warehouse.imports import hidden, options, store
from warehouse.workspace import Workspace
def stall(storing):
    storing.hidden._commit()
    print("stored", flush=True)
    time.sleep(600)
store._Storing.finish = stall
files = {pathlib.Path(sys.argv[1]): options.ImportOptions()}
store.import_files(Workspace.from_environment().database, "news", files, 0)
"""


@pytest.fixture
def file(tmp_path):
    rows = [f"{feed},{number},{NOW - 9},imported" for feed, number in sorted(IMPORTED)]
    (path := tmp_path / "posts.csv").write_text("\n".join(["feed,id,time,text", *rows, "new,9,x,"]))
    return path


@pytest.fixture
def between_turns(monkeypatch):
    """Makes each statement a turn, and runs the given function while the import pauses."""

    def arrange(work):
        monkeypatch.setattr(hidden, "TURN_SECONDS", 0)
        monkeypatch.setattr(hidden, "ROWS_AT_A_TIME", 3)
        monkeypatch.setattr(store, "ROWS_AT_A_TIME", 3)
        clock = SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=lambda _: work())
        monkeypatch.setattr(hidden, "time", clock)

    return arrange


def run_import(workspace, path, dataset="news", **others):
    return store.import_files(workspace.database, dataset, {path: ImportOptions()}, NOW, **others)


def poll(workspace, *post_ids, feed="watched", dataset="news"):
    """Store as a poller does, and count the posts that it takes for new."""
    with workspace.database.write() as connection:
        key = add_feed(connection, dataset, feed, platform="web", source=feed, now=NOW)
        found = {key: [Post(post_id, NOW - 9, text="polled") for post_id in post_ids]}
        return store_posts(connection, dataset, found, NOW)


def exported(workspace, table, *columns):
    with workspace.database.read() as connection:
        frames = export_batches(connection, find_export(table), "news")
        return {row for frame in frames for row in frame.select(columns).iter_rows()}


def in_view(workspace):
    """The posts, which the export, a snapshot and the stream must agree on."""
    found = exported(workspace, "posts", "feed_id", "post_id")
    with workspace.database.read() as connection:
        assert set(read_snapshot(connection, "news")["feed_id", "post_id"].iter_rows()) == found
    assert sorted(Follower(workspace).catch_up()) == sorted(found)
    return found


def row_counts(workspace):
    tables = (datasets, feeds, posts, imported_files, skipped_rows, unfinished_import)
    with workspace.database.read() as connection:
        count = sa.select(sa.func.count())
        return {table.name: connection.scalar(count.select_from(table)) for table in tables}


class Follower:
    def __init__(self, workspace):
        self.database, self.cursor, self.seen = workspace.database, 0, []

    def catch_up(self):
        with self.database.read() as connection:
            lines, self.cursor = lines_after(connection, "news", self.cursor, 1000)
        self.seen += [(p["feed_id"], p["post_id"]) for p in map(json.loads, lines.splitlines())]
        return self.seen


@pytest.mark.postgres
def test_readers_see_nothing_and_then_all_while_a_poller_stores(workspace, file, between_turns):
    poll(workspace, "before")
    follower, polled, views = Follower(workspace), {("watched", "before")}, []

    def meanwhile():
        # The file has the first six of these, some of them stored already and some not yet.
        post_id = str(len(views))
        if not in_view(workspace) >= IMPORTED:
            assert exported(workspace, "feeds", "feed_id") == {("watched",)}
            assert not exported(workspace, "skipped", "row")
            assert poll(workspace, post_id) == 1
        poll(workspace, f"more{post_id}", post_id)
        poll(workspace, post_id, dataset="other")
        polled.update({("watched", post_id), ("watched", f"more{post_id}")})
        views.append(in_view(workspace) - polled)
        assert polled <= set(follower.catch_up())

    between_turns(meanwhile)
    run_import(workspace, file)
    poll(workspace, "after")

    assert views.count(set()) > 5
    assert all({("new", str(n)) for n in range(6)} <= view for view in views if view)
    assert in_view(workspace) == IMPORTED | polled | {("watched", "after")}
    assert sorted(follower.catch_up()) == sorted(in_view(workspace))
    assert exported(workspace, "skipped", "row") == {(14,)}


@pytest.mark.postgres
def test_an_interrupt_at_any_turn_leaves_only_what_the_poller_saw(workspace, file, between_turns):
    poll(workspace, "before")
    polled = {("watched", "before")}

    for last in range(9):
        turns = itertools.count()

        def meanwhile(turns=turns, last=last):
            if next(turns) == last:
                feed = "new" if last == 7 else "watched"  # One that the import has just brought.
                poll(workspace, str(last % 6), feed=feed)
                polled.add((feed, str(last % 6)))
                raise KeyboardInterrupt

        between_turns(meanwhile)
        try:
            run_import(workspace, file)
        except KeyboardInterrupt:
            pass
        else:
            pytest.fail("the import has fewer turns")
        if in_view(workspace) >= IMPORTED:  # It came after the last commit.
            break
        assert in_view(workspace) == polled
        counts = row_counts(workspace)
        assert (counts.pop("posts"), counts.pop("feeds")) == (len(polled), len(dict(polled)))
        assert counts == dict.fromkeys(counts, 0) | {"datasets": 1}

    assert last == 8


@pytest.mark.postgres
def test_a_killed_import_shows_nothing_and_the_next_removes_its_remains(
    workspace, file, tmp_path, monkeypatch
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    poll(workspace, "before")
    command, environment = [sys.executable, "-c", STALLED_IMPORT, file], {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as killed:
        assert killed.stdout.readline() == b"stored\n"
        killed.kill()
    assert row_counts(workspace)["posts"] == 1 + len(IMPORTED)
    assert list(scratch.iterdir())

    assert poll(workspace, "3", "later") == 2
    polled = {("watched", post_id) for post_id in ("before", "3", "later")}
    follower = Follower(workspace)
    assert set(follower.catch_up()) == in_view(workspace) == polled
    with workspace.database.read() as connection:
        assert dataset_names(connection) == ["news"]

    (small := tmp_path / "small.csv").write_text(f"feed,id,time\nwatched,small,{NOW}\n")
    run_import(workspace, small)

    assert set(follower.catch_up()) == polled | {("watched", "small")}
    counts = row_counts(workspace)
    assert (counts["posts"], counts["feeds"], counts["skipped_rows"]) == (4, 1, 0)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_killed_import_stays_hidden_in_a_copy_and_hides_no_later_post(workspace, file, cli):
    local = Workspace(workspace.home)
    poll(local, "before")
    command = [sys.executable, "-c", STALLED_IMPORT, file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=local.child_environment()) as killed:
        killed.stdout.readline()
        killed.kill()
    local.close()

    cli("copy-to-postgres")
    poll(workspace, "after")

    assert in_view(workspace) == {("watched", "before"), ("watched", "after")}
    assert run_import(workspace, file).new_posts == len(IMPORTED)


@pytest.mark.postgres
def test_imports_at_the_same_time_take_turns(workspace, file, monkeypatch):
    monkeypatch.setattr(hidden, "TURN_SECONDS", 0.01)
    assert workspace.database
    counts = []

    def work(dataset):
        counts.append(run_import(workspace, file, dataset).new_posts)

    threads = [threading.Thread(target=work, args=[name]) for name in ("news", "news", "other")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(counts) == [0, len(IMPORTED), len(IMPORTED)]
    assert in_view(workspace) == IMPORTED
    assert row_counts(workspace)["skipped_rows"] == 2


@pytest.mark.postgres
def test_an_import_that_lost_its_lease_stops(workspace, file, between_turns):
    poll(workspace, "before")

    def meanwhile():
        with workspace.database.write() as connection:
            connection.execute(unfinished_import.update().values(token="another's"))

    between_turns(meanwhile)
    with pytest.raises(NextpollError, match="another took its place"):
        run_import(workspace, file)

    assert in_view(workspace) == {("watched", "before")}


@pytest.mark.postgres
def test_deleting_one_of_its_feeds_undoes_the_import(workspace, file, between_turns):
    poll(workspace, "before")

    def meanwhile():
        if row_counts(workspace)["posts"] > 1:
            with workspace.database.write() as connection:
                connection.execute(feeds.delete().filter_by(feed_id="watched"))

    between_turns(meanwhile)
    with pytest.raises(NextpollError, match=r"was deleted meanwhile, repeat"):
        run_import(workspace, file)

    assert row_counts(workspace)["posts"] == 0


@pytest.mark.postgres
def test_an_address_that_both_add_and_the_import_bring_is_one_feed(
    workspace, tmp_path, between_turns
):
    url = "https://a.example/feed"
    (path := tmp_path / "posts.csv").write_text(f"feed,id,time\n{url},1,{NOW}\n")

    def meanwhile():
        if row_counts(workspace)["posts"]:
            with workspace.database.write() as connection:
                watch_urls(connection, "news", {url: None}, NOW)

    between_turns(meanwhile)
    run_import(workspace, path)

    assert exported(workspace, "feeds", "feed_id", "state") == {(url, "active")}
    assert in_view(workspace) == {(url, "1")}


def test_a_deleted_post_is_not_imported_again(workspace, file):
    run_import(workspace, file)
    delete_feeds(workspace, "news", ["new"], ["3"], copies=[])

    assert run_import(workspace, file).new_posts == 0
    assert in_view(workspace) == IMPORTED - {("new", "3")}


def test_an_import_stops_while_there_is_room_to_undo_it(
    workspace, tmp_path, between_turns, monkeypatch
):
    poll(workspace, "before")
    rows = "".join(f"new,{number},{NOW},{'x' * 50_000}\n" for number in range(30))
    (path := tmp_path / "posts.csv").write_text(f"feed,id,time,text\n{rows}")
    disk = SimpleNamespace(free=10**9)
    monkeypatch.setattr(hidden.shutil, "disk_usage", lambda _: disk)

    def meanwhile():
        with workspace.database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint")
        if row_counts(workspace)["posts"] > 6:
            disk.free = 200_000

    between_turns(meanwhile)
    with pytest.raises(DiskFullError, match="too full for this import"):
        run_import(workspace, path)

    assert row_counts(workspace)["posts"] == 1


def test_the_sample_stays_until_the_posts_that_replace_it_are_whole(
    workspace, file, tmp_path, between_turns
):
    (sample := tmp_path / "sample.csv").write_text(f"feed,id,time\nnew,sample,{NOW}\n")
    run_import(workspace, sample, platform=SAMPLE_PLATFORM)
    views = set()

    between_turns(lambda: views.add(frozenset(in_view(workspace))))
    run_import(workspace, file)

    assert views == {frozenset({("new", "sample")}), frozenset(IMPORTED)}


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        ("posts.csv", 2**20, "Cannot write temporary files"),
        ("posts.csv.gz", 2**20, "Cannot write temporary files"),
        ("posts.csv", 10 * 2**20, "disk"),
    ],
)
def test_a_full_disk_gives_one_line_and_loses_nothing(
    workspace, spawn, tmp_path, name, limit, message
):
    poll(workspace, "before")
    rows = "".join(f"f{n % 9},{n},{NOW},{'x' * 1000}\n" for n in range(14_000))
    content = f"feed,id,time,text\n{rows}".encode()
    (path := tmp_path / name).write_bytes(gzip.compress(content, 1) if ".gz" in name else content)

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    importing = spawn("import", path, "--name", "news", stderr=subprocess.PIPE, preexec_fn=limited)
    said = importing.communicate()[1]

    assert importing.returncode == 1
    assert message in said.splitlines()[-1]
    assert "Traceback" not in said
    assert in_view(workspace) == {("watched", "before")}
    assert run_import(workspace, path).new_posts == 14_000
