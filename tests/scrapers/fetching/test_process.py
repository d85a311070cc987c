import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from assets.fetching import run_spider
from nextpoll.errors import NextpollError
from scrapers.fetching import process
from tests.scrapers.fetching.scripted import SPIDER, Script
from tests.support import kill_group, wait_until
from warehouse.holders import is_dead, this_process

pytestmark = pytest.mark.usefixtures("no_forks")


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)


def test_progress_reaches_terminal_and_run_log_and_the_result_returns(workspace, capfd):
    @dg.asset
    def fetched(context):
        return dg.Output(run_spider(context, workspace, SPIDER, Script(ending="result")))

    with dg.DagsterInstance.ephemeral() as instance:
        result = dg.materialize([fetched], instance=instance)
        logged = [entry.user_message for entry in instance.all_logs(result.run_id)]

    assert result.output_for_node("fetched") == {"pages": 3}
    assert "slow http://host/?key=REDACTED" in logged
    assert "Warning: slow http://host/?key=REDACTED\n" in capfd.readouterr().err


def test_a_mistake_returns_as_one_line_and_a_bug_as_a_traceback(workspace):
    with pytest.raises(NextpollError, match=r"^No such feed. Add it.$"):
        process.run_spider(workspace, SPIDER, Script(ending="mistake"))
    with pytest.raises(process.SpiderCrashedError, match=r"KeyError: .*key=REDACTED"):
        process.run_spider(workspace, SPIDER, Script(ending="bug"))


def test_the_child_dies_with_its_parent(workspace):
    program = (
        "from scrapers.fetching import process\n"
        "from tests.scrapers.fetching.scripted import SPIDER, Script\n"
        "from warehouse.workspace import Workspace\n"
        "process.run_spider(Workspace.from_environment(), SPIDER, Script(ending='never'))"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", program], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        parent.stderr.readline()
        child = parent.stderr.readline().strip()
        assert not is_dead(child)
        parent.kill()
        wait_until(lambda: is_dead(child))
    finally:
        kill_group(parent)


def test_a_holder_is_dead_only_when_that_is_certain():
    machine, pid, started = this_process().rsplit(":", 2)
    assert not is_dead(this_process())
    assert is_dead(f"{machine}:{pid}:{int(started) - 60}")
    assert not is_dead(f"elsewhere/1:{pid}:0")
