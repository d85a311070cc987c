"""Runs a spider in a child process, which keeps its event loop and memory out of the caller's."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import Any

from nextpoll.errors import NextpollError
from scrapers.fetching.guard import Guard
from scrapers.fetching.proxies import Proxies
from scrapers.fetching.settings import FetchArguments
from warehouse.workspace import Workspace

_GRACE_SECONDS = 15


class SpiderCrashedError(RuntimeError):
    """A bug in a spider. The message is the child's traceback."""


def run_spider(
    workspace: Workspace,
    spider: str,
    arguments: FetchArguments,
    environment: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Return the result of ``spider``, named as ``package.module:Class``, or raise its error.

    Progress goes to standard error. The child ends with this process, even after ``kill -9``,
    and when another thread sets ``stop``.
    """
    Guard(arguments.allow_private)  # Reports a misspelt entry before anything starts.
    Proxies(os.environ)  # And a misspelt proxy.
    job = json.dumps({"spider": spider, "arguments": arguments.model_dump(mode="json")})
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "scrapers.fetching.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=workspace.home,
        # A spider multiplies no matrices, and the threads for that spin when they start.
        env={"OPENBLAS_NUM_THREADS": "1", **workspace.child_environment(), **(environment or {})},
    ) as child:
        assert child.stdin and child.stdout
        if stop:
            threading.Thread(target=_stop_when, args=(stop, child), daemon=True).start()
        try:
            child.stdin.write(f"{job}\n".encode())
            child.stdin.flush()
            answer = child.stdout.read()
            child.wait()
        finally:
            _stop(child)
    if child.returncode < 0:
        raise NextpollError(
            f"The fetching process was killed by signal {-child.returncode}. "
            "Run it again to resume."
        )
    if child.returncode:
        raise SpiderCrashedError(f"{spider} could not start. See its standard error.")
    outcome = json.loads(answer)
    if "mistake" in outcome:
        raise NextpollError(outcome["mistake"])
    if "bug" in outcome:
        raise SpiderCrashedError(f"{spider} crashed. {outcome['bug']}")
    return dict(outcome["result"])


def _stop_when(stop: threading.Event, child: "subprocess.Popen[bytes]") -> None:
    stop.wait()
    child.terminate()


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Give a child that is still running the time to save its work."""
    child.terminate()
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
    finally:
        child.kill()
