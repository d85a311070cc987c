import errno
import os
import random
import runpy
import subprocess
import sys

import polars as pl
import pytest

import warehouse.scratch
from nextpoll.errors import NextpollError
from nextpoll.scheduling.plan import PollingPlan
from warehouse.artifacts import Artifacts, DamagedArtifactError
from warehouse.derived import Derived, write_derived
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.study.plans import read_plan
from warehouse.study.snapshots import freeze_snapshot, open_snapshot

STALLED_WRITE = """
import sys, time, polars, warehouse.artifacts
def pieces():
    yield polars.DataFrame({"a": [1]})
    print("begun", flush=True)
    time.sleep(600)
warehouse.artifacts.Artifacts(sys.argv[1]).write_pieces("deep/table", pieces(), dict)
"""


def damaged(content):
    chance = random.Random(0)
    yield from (b"", b"text", bytes(len(content)), content[:-1], content[: len(content) // 2])
    yield content[:4] + chance.randbytes(200) + content[204:]
    yield content.replace(b'"origin"', b'"orig1n"')
    yield content.replace(b"nextpoll", b"otherapp")


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_damaged_plan_is_named_with_the_remedy(workspace):
    table = pl.DataFrame({"feed_id": ["a"], "policy": ["b"]})
    facts = {"policies": [], "budget": 6, "predicted_delay_seconds": 1}
    write_derived(workspace.artifacts, "polling_plan", "news", Derived(table, {}, facts))
    path = workspace.home / "artifacts/polling_plan/news.parquet"
    assert isinstance(read_plan(workspace.artifacts, "news"), PollingPlan)

    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(DamagedArtifactError, match=f"^{path} is damaged.*'nextpoll run'.$"):
            read_plan(workspace.artifacts, "news")


def test_so_is_a_damaged_snapshot(workspace, tmp_path):
    (file := tmp_path / "posts.csv").write_text("feed,time,text\na,2024-03-16T14:05:00Z,Hello\n")
    import_files(workspace.database, "news", {file: ImportOptions()}, 2 * 10**9)
    freeze_snapshot(workspace.database, workspace.artifacts, "news")
    path = workspace.home / "artifacts/posts/news.parquet"

    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(DamagedArtifactError, match=str(path)):
            open_snapshot(workspace.artifacts, "news").with_text_hashes()


def test_the_content_is_synced_before_the_rename_and_the_folder_after(tmp_path, monkeypatch):
    synced = []
    target = tmp_path / "file"
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), target.exists())))

    Artifacts(str(tmp_path)).write_bytes("file", b"whole")

    assert [(stat.st_ino, renamed) for stat, renamed in synced] == [
        (target.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]
    assert synced[0][0].st_size == 5


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, scheme):
    artifacts = Artifacts(f"{scheme}{tmp_path}")
    artifacts.write_bytes("table", b"old")

    def pieces():
        yield pl.DataFrame({"a": [1]})
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(NextpollError, match="No space left"):
        artifacts.write_pieces("table", pieces(), dict)

    assert artifacts.names("") == ["table"]
    assert artifacts.read_bytes("table") == b"old"


def test_the_next_run_removes_a_killed_write_but_not_one_in_progress(tmp_path):
    command = [sys.executable, "-c", STALLED_WRITE, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            (partial,) = tmp_path.glob("deep/*")
            Artifacts(str(tmp_path)).write_bytes("other", b"")
            assert files_in(tmp_path) == ["other", partial.name]
        finally:
            writer.kill()

    Artifacts(str(tmp_path)).write_bytes("other", b"")

    assert files_in(tmp_path) == ["other"]


def test_files_are_written_whole_on_a_system_without_flock(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    scratch = runpy.run_path(warehouse.scratch.__file__)

    with scratch["whole_file"](tmp_path / "kept") as file:
        file.write(b"whole")
        scratch["remove_abandoned"](tmp_path.iterdir())

    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("kept", b"whole")]
