"""Writes ``tests/workspaces/VERSION.tar.xz``: a workspace with every feature used once.

Beside it lie what it exported, its runs, and when the release's poller went on to poll its feeds.
Run ``python -m tests.support.stored_workspace`` for each release, and never for a past one.
"""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
import zlib
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import nextpoll
from tests.support import stored_polling
from tests.support.lineage import run_lineage
from tests.support.platforms import Clock
from tests.support.sites import html, serve_pages
from tests.support.topics import magazine
from warehouse.exports import find_export, table_names
from warehouse.workspace import Workspace

FOLDER = Path(__file__).parent.parent / "workspaces"


def _cli(*arguments):
    command = [sys.executable, "-P", "-m", "pipelines.cli", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _follow_feeds(workspace, blogs, clock):
    """Leave a plan that a poller follows, an interrupted poll and an unfinished collection."""
    _cli(
        "add",
        *map(stored_polling.address, stored_polling.STEADY + stored_polling.BUSY),
        "--delay",
        0,
    )
    run_lineage(_cli)
    _cli("add", stored_polling.address("archive"), "--name", "history", "--delay", 0)
    _cli("collect", "--name", "history", "--max-requests", 2, "--delay", 0)
    clock.now = int(time.time())
    unserved = stored_polling.unserved_feeds(workspace)
    _cli("pause", *unserved)
    stored_polling.poll_until_interrupted(_cli, workspace, blogs, clock)
    _cli("resume", *unserved)
    _cli("stories")
    _cli("status", "--check")


def _use_other_features(folder):
    (folder / "posts.csv").write_text("feed,time,text\ndesk,2024-03-01T10:00:00Z,Grüße\ndesk,,\n")
    _cli("import", folder / "posts.csv", "--name", "imported")
    (folder / "glossary.csv").write_text("phrase,explanation\nrotation,Turning.\n")
    with serve_pages({"/": html("Rotation")}) as site:
        _cli(
            "index", site.url, "--glossary", folder / "glossary.csv", "--name", "site", "--delay", 0
        )
    made = magazine(size=30, mixed=4)
    with serve_pages(made.html) as site:
        relevant, irrelevant, answers = made.files(folder, site.url)
        lists = ("--relevant", relevant, "--irrelevant", irrelevant, "--answers", answers)
        _cli("focus", *lists, "--name", "topic", "--delay", 0)


def _exports(workspace):
    with workspace.database.read() as connection:
        pairs = [(t, name) for t in table_names() for name in find_export(t).names(connection)]
    workspace.close()
    return [
        {"table": table, "name": name, "rows": [json.loads(line) for line in lines.splitlines()]}
        for table, name in pairs
        if (lines := _cli("export", table, "--name", name, "--format", "jsonl"))
    ]


def _runs(workspace):
    from pipelines.instance import open_instance

    with open_instance(workspace) as instance:
        return {
            run.run_id: [run.job_name, run.status.value, len(instance.all_logs(run.run_id))]
            for run in instance.get_runs()
        }


def _replace_local_names(folder):
    """Take this machine's paths and its name out of every database, and make each one file."""
    paths = {
        folder: "/data",
        sys.prefix: "/venv",
        sys.base_prefix: "/python",
        Path(nextpoll.__file__).parent.parent: "/nextpoll",
        Path.home(): "/home/user",
    }
    names = {str(path): new for path, new in paths.items()} | {socket.gethostname(): "host"}
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    local = re.compile(rf"(?<![\w-])(?:{either})(?![\w-])")

    def replaced(value):
        if isinstance(value, str):
            return local.sub(lambda found: names[found[0]], value)
        try:  # At level 0, the archive can compress what Dagster's snapshots have in common.
            return zlib.compress(replaced(zlib.decompress(value).decode()).encode(), 0)
        except (TypeError, zlib.error, UnicodeDecodeError):
            return value

    for path in (folder / "home" / "warehouse.sqlite", *folder.rglob("*.db")):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.create_function("replaced", 1, replaced)
            columns = connection.execute(
                "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                "WHERE t.type = 'table'"
            )
            for table, name in columns.fetchall():
                new = f'replaced("{name}")'
                connection.execute(f'UPDATE "{table}" SET "{name}" = {new} WHERE "{name}" != {new}')
            connection.execute("VACUUM")


def _anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    # What steps hand to each other is pickled, and is of no use once their run has ended.
    is_passing = entry.name.endswith(".lock") or entry.name == "home/dagster/storage"
    return None if is_passing else entry


def main():
    clock = Clock(int(time.time()))
    times = stored_polling.post_times(clock.now)
    with tempfile.TemporaryDirectory() as name, stored_polling.serving(times, clock) as (blogs, _):
        folder = Path(name)
        os.environ["NEXTPOLL_HOME"] = str(folder / "home")
        workspace = Workspace.from_environment()
        _follow_feeds(workspace, blogs, clock)
        _use_other_features(folder)
        facts = {"now": clock.now, "times": times, "runs": _runs(workspace)}
        workspace.close()
        _replace_local_names(folder)
        (folder / "exports.json").write_text(json.dumps(_exports(workspace)))
        with tarfile.open(FOLDER / f"{version('nextpoll')}.tar.xz", "w:xz", preset=9) as archive:
            for entry in ("home", "exports.json"):
                archive.add(folder / entry, entry, filter=_anonymous)
            _cli("pause", *stored_polling.unserved_feeds(workspace))
            facts["next_polls"] = stored_polling.next_polls(workspace, clock, clock.now)
            (folder / "facts.json").write_text(json.dumps(facts))
            archive.add(folder / "facts.json", "facts.json", filter=_anonymous)


if __name__ == "__main__":
    main()
