"""Runs Dagster's web server and daemon as two child processes that end together."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from typing import IO

import dagster as dg

from nextpoll.errors import NextpollError
from pipelines.instance import open_instance
from pipelines.killed_runs import fail_killed_runs
from pipelines.monitor.supervisor import ending_with_parent
from pipelines.partitions import tidy_partitions
from pipelines.web.addresses import http_url, listen
from warehouse.paths import FOLDER_VARIABLE, users_folder
from warehouse.workspace import Workspace

_LOCATION = """\
load_from:
  - python_module:
      module_name: pipelines.definitions
      location_name: nextpoll
"""
_FIRST_PAGE = "locations/nextpoll/jobs/study/playground"
_STOP_SECONDS = 20
_SWEEP_SECONDS = 30


def serve_ui(workspace: Workspace, host: str, port: int) -> None:
    """Serve until interrupted, or until either process ends."""
    listen(host, port, "--port or --host").close()
    with open_instance(workspace) as instance:
        # On PostgreSQL the instance differs from its dagster.yaml. The reference holds no secret.
        reference = dg.serialize_value(instance.get_ref())
        tidy_partitions(instance)
    location = workspace.dagster_home / "workspace.yaml"
    location.write_text(_LOCATION)
    log_path = workspace.dagster_home / "ui.log"
    # A shell starts background jobs with SIGINT ignored, and the children would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    daemon = ["pipelines.daemon", "run", "--workspace", str(location), "--instance-ref", reference]
    commands = (
        ["pipelines.webserver", host, str(port), str(location)],
        [*daemon, "--log-level", "warning", "--code-server-log-level", "warning"],
    )
    with ExitStack() as running, suppress(KeyboardInterrupt):
        # Every run's debug log would otherwise scroll through the terminal; the UI shows it.
        log = running.enter_context(log_path.open("wb"))
        children = [_start(workspace, command, log, running) for command in commands]
        instance = running.enter_context(open_instance(workspace))
        announced, next_sweep = False, 0.0
        while all(child.poll() is None for child in children):
            if not announced and (announced := _answers(host, port)):
                address = http_url(host, port)
                print(f"Dagster is at {address}. Stop it with Ctrl-C.")
                print(f"To begin, launch the job 'study': {address}/{_FIRST_PAGE}", flush=True)
            if time.monotonic() > next_sweep:
                next_sweep = time.monotonic() + _SWEEP_SECONDS
                with suppress(Exception):  # The storage may be away; the daemon logs that.
                    fail_killed_runs(instance, ui_is_here=True)
            time.sleep(0.25)
        raise NextpollError(f"Dagster stopped by itself. Its log is {log_path}.")


def _start(
    workspace: Workspace, command: list[str], log: IO[bytes], running: ExitStack
) -> subprocess.Popen[bytes]:
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", *command],
        cwd=workspace.dagster_home,
        env={**workspace.child_environment(), FOLDER_VARIABLE: str(users_folder())},
        stdout=log,
        stderr=log,
        preexec_fn=ending_with_parent(),
    )
    running.callback(_stop, child)
    return child


def _stop(child: subprocess.Popen[bytes]) -> None:
    child.send_signal(signal.SIGINT)
    try:
        child.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()


def _answers(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
