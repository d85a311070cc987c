"""Names the process that holds a lease, so that a dead one's work need not wait for expiry."""

import os
import socket
from functools import cache
from pathlib import Path

import psutil

_START_TOLERANCE_SECONDS = 2


def this_process() -> str:
    return f"{_machine()}:{os.getpid()}:{_started(psutil.Process()):.0f}"


def is_dead(holder: str) -> bool:
    """True only when it is certain: of a process on another machine nothing is known."""
    machine, *process = holder.rsplit(":", 2)
    if machine != _machine():
        return False
    pid, started = map(int, process)
    try:
        found = psutil.Process(pid)
        pid_was_reused = abs(_started(found) - started) > _START_TOLERANCE_SECONDS
        return pid_was_reused or found.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _started(process: psutil.Process) -> float:
    # Counted from boot, so that setting the clock does not make a living process look new.
    return process.create_time() - psutil.boot_time()


@cache
def _machine() -> str:
    """Containers can share a host name without seeing each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"
