"""What a release stored opens, whole, in every later one."""

import json
import tarfile

import numpy as np
import pytest

from nextpoll.scheduling.policy import LONGEST_INTERVAL, SHORTEST_INTERVAL
from tests.support.histories import START
from tests.support.stored_workspace import FOLDER
from warehouse.study.plans import read_plan

RELEASES = ["0.1.0"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_workspace_opens_whole(release, cli, workspace):
    folder = workspace.home.parent
    with tarfile.open(FOLDER / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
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
