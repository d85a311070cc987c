"""Writes ``tests/workspaces/VERSION.tar.xz``: a workspace with every feature used once.

Run ``python -m tests.support.stored_workspace`` for each release, and never for a past one.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.support.lineage import run_lineage
from tests.support.sites import html, serve_pages
from tests.support.topics import magazine
from warehouse.exports import find_export, table_names
from warehouse.workspace import Workspace

FOLDER = Path(__file__).parent.parent / "workspaces"


def _cli(*arguments):
    command = [sys.executable, "-P", "-m", "pipelines.cli", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _use_every_feature(folder):
    run_lineage(_cli)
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


def _anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return None if entry.name.endswith(".lock") or entry.name == "home/dagster" else entry


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["NEXTPOLL_HOME"] = str(folder / "home")
        _use_every_feature(folder)
        exports = _exports(Workspace.from_environment())
        (folder / "exports.json").write_text(json.dumps(exports))
        with closing(sqlite3.connect(folder / "home" / "warehouse.sqlite")) as connection:
            connection.execute("VACUUM")
        with tarfile.open(FOLDER / f"{version('nextpoll')}.tar.xz", "w:xz") as archive:
            for entry in ("home", "exports.json"):
                archive.add(folder / entry, entry, filter=_anonymous)


if __name__ == "__main__":
    main()
