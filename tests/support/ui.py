"""A running ``nextpoll ui``, which the tests of a module share."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest

from pipelines.instance import open_instance
from tests.support import free_port, is_listening, kill_group, wait_until
from warehouse.workspace import Workspace

LOCATION = {"repositoryLocationName": "nextpoll", "repositoryName": "__repository__"}
PAUSE_SECONDS = 0.25  # Between two looks at Dagster's storage, which are not cheap.


@dataclass
class Ui:
    """``folder`` is where it was started."""

    url: str
    folder: Path
    workspace: Workspace
    instance: dg.DagsterInstance
    process: subprocess.Popen

    def ask(self, query, **variables):
        """Return the one field of a GraphQL answer."""
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(
            f"{self.url}/graphql", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            (answer,) = json.load(response)["data"].values()
        return answer

    def ended(self, run_id):
        wait_until(lambda: self.instance.get_run_by_id(run_id).is_finished, 600, PAUSE_SECONDS)
        return self.instance.get_run_by_id(run_id)

    def ended_backfill(self, backfill_id):
        read = self.instance.get_backfill
        wait_until(lambda: read(backfill_id).backfill_end_timestamp, 900, PAUSE_SECONDS)
        return read(backfill_id)

    def errors(self, run):
        entries = self.instance.all_logs(run.run_id)
        data = [entry.dagster_event.event_specific_data for entry in entries if entry.dagster_event]
        return [each.error.to_string() for each in data if getattr(each, "error", None)]


@contextlib.contextmanager
def running_ui(folder, prepare=lambda workspace: None):
    """``prepare`` gets the workspace before the UI starts."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("NEXTPOLL_HOME", str(folder / "home"))
        for store in ("DATABASE", "ARTIFACTS", "BROKER"):
            environment.delenv(f"NEXTPOLL_{store}_URL", raising=False)
        workspace, port = Workspace.from_environment(), free_port()
        prepare(workspace)
        command = [sys.executable, "-P", "-m", "pipelines.cli", "ui", "--port", str(port)]
        process = subprocess.Popen(command, cwd=folder, process_group=0)
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, seconds=300)
            assert process.poll() is None, (workspace.dagster_home / "ui.log").read_text()
            with open_instance(workspace) as instance:
                yield Ui(f"http://127.0.0.1:{port}", folder, workspace, instance, process)
        finally:
            kill_group(process)
            workspace.close()
