"""What tests of several packages share."""

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import psutil
import pytest

CASES = Path(__file__).parent.parent / "cases"


def require(present, what):
    """Skip on a newcomer's machine, and fail in CI, where nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def group_of(process):
    """The living members of the process group that ``process`` leads."""
    members = []
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == process.pid:
                member = psutil.Process(pid)
                if member.status() != psutil.STATUS_ZOMBIE or member.num_threads() > 1:
                    members.append(member)
    return members


def kill_group(process):
    """``kill -9`` for a process from ``spawn`` and all that it started."""

    def is_gone():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return not group_of(process)

    wait_until(is_gone, pause=0.01)


def forget_proxies():
    """Keep this process and its children from any proxy that they did not start themselves."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
