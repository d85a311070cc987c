"""Keeps child processes running: starts them, restarts those that end, and stops them all."""

import ctypes
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from nextpoll.terminal import say
from warehouse.paths import FOLDER_VARIABLE, users_folder
from warehouse.workspace import Workspace

_LONGEST_PAUSE_SECONDS = 60
# A part that has run for this long is restarted at once, however often it failed before.
_SETTLED_SECONDS = 60
_STOP_SECONDS = 45
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Part:
    """A module to run with its arguments, and the open files that it inherits."""

    command: tuple[str, ...]
    files: tuple[int, ...] = ()


@dataclass
class _Child:
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0.0
    failures: int = 0
    restart_at: float = 0.0
    stop_by: float | None = None


def ending_with_parent() -> Callable[[], object] | None:
    """Give a ``preexec_fn`` that ends a child with its parent, even after ``kill -9``."""
    if sys.platform != "linux":
        return None
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM)


class Supervisor:
    """Call ``keep`` every second or so, always from the same thread, and ``stop`` at the end."""

    def __init__(self, workspace: Workspace, environment: Mapping[str, str]) -> None:
        self._home = workspace.home
        self._environment = {
            **workspace.child_environment(),
            FOLDER_VARIABLE: str(users_folder()),
            "PYTHONUNBUFFERED": "1",
            **environment,
        }
        self._children: dict[str, _Child] = {}

    def keep(self, wanted: Mapping[str, Part]) -> None:
        """Make the running parts those that are ``wanted``, by their names."""
        now = time.monotonic()
        for name in wanted:
            self._children.setdefault(name, _Child())
        for name, child in list(self._children.items()):
            if child.process and child.process.poll() is not None:
                self._bury(name, child, child.process, now)
            if child.process and name not in wanted and child.stop_by is None:
                child.stop_by = now + _STOP_SECONDS
                child.process.send_signal(signal.SIGINT)
            elif child.process and child.stop_by is not None and now > child.stop_by:
                _tell(f"{name} has not stopped yet, and is killed.")
                child.stop_by = math.inf
                child.process.kill()
            elif not child.process and name not in wanted:
                del self._children[name]
            elif not child.process and now >= child.restart_at:
                child.process, child.started = self._start(name, wanted[name]), now

    def stop(self, is_urgent: Callable[[], bool]) -> None:
        """Ask every part to end, and kill those that take too long, or all once it is urgent."""
        while self._children:
            for child in self._children.values() if is_urgent() else ():
                child.stop_by = 0
            self.keep({})
            time.sleep(0.1)

    def _start(self, name: str, part: Part) -> "subprocess.Popen[bytes]":
        # In a session of its own, a part gets no Ctrl-C, and all that it started can be found.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *part.command],
            cwd=self._home,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=part.files,
            start_new_session=True,
            preexec_fn=ending_with_parent(),
        )
        threading.Thread(target=_relay, args=(name, process.stdout), daemon=True).start()
        return process

    def _bury(
        self, name: str, child: _Child, process: "subprocess.Popen[bytes]", now: float
    ) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # What it left behind may hold its port.
        if child.stop_by is None:
            child.failures = 0 if now - child.started > _SETTLED_SECONDS else child.failures + 1
            pause = min(2 ** min(child.failures, 10) // 2, _LONGEST_PAUSE_SECONDS)
            child.restart_at = now + pause
            status = process.returncode
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            _tell(f"{name} {how}, and starts again {f'in {pause} s' if pause else 'now'}.")
        child.process = child.stop_by = None


def _relay(name: str, output: IO[bytes]) -> None:
    with output:
        for line in output:
            if text := line.decode(errors="replace").rstrip():
                _tell(f"[{name}] {text}")


def _tell(line: str) -> None:
    with suppress(OSError):  # A full disk or a closed terminal must not end the supervision.
        say(line)
