"""The one rule for leases on crawls, feeds and tasks, and the names of their holders."""

import os
import socket
from functools import cache
from pathlib import Path

import psutil

_START_TOLERANCE_SECONDS = 2


def lease_holds(holder: str | None, until: float | None, now: float, seconds: float) -> bool:
    """Tell whether a lease of ``seconds`` that ends at ``until`` still keeps others out.

    It does not once its holder is known to be dead, nor if it ends further ahead than a lease
    can, which comes of a wrong clock. Every write under a lease must check that it is still the
    holder's, so ending one too early costs only repeated work.
    """
    in_force = until is not None and now < until <= now + 2 * seconds
    return holder is not None and in_force and not is_dead(holder)


def this_process() -> str:
    return f"{_machine()}:{os.getpid()}:{_started(psutil.Process()):.0f}"


def is_dead(holder: str) -> bool:
    """Tell whether a holder has certainly ended. Of one on another machine, nothing is known."""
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
    """Name this machine, or this container: two can share a host name but not their processes."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"
