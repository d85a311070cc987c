"""Forks processes from one that has done their imports, which take most of their time.

See stand_in.py for the other side. The server ends with its forks when standard input closes.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import marshal
import os
import pkgutil
import resource
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import clock

MOST_FILES = 64
# The packages of which each server imports all, and the libraries that those load only on use.
IMPORTS = {
    "spiders": (["scrapers"], ["alembic.command", "uvloop"]),
    "commands": (
        ["pipelines"],
        [
            *("dagster._cli", "dagster_postgres", "great_expectations", "nextpoll.reports.charts"),
            *("scrapy.crawler", "sklearn.cluster", "sklearn.ensemble", "xgboost"),
        ],
    ),
}


def _import_all(packages, libraries):
    os.environ["GX_ANALYTICS_ENABLED"] = "false"  # As the product sets it before this import.
    for package in packages:
        path = importlib.import_module(package).__path__
        for module in pkgutil.walk_packages(path, f"{package}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for library in libraries:
        importlib.import_module(library)
    importlib.import_module("kernels").compile_in_turns()
    # Numba does this before it loads its first kernel.
    importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert "polars-0\n" not in threads, "An import ran a query, so Polars would hang in a fork."
    gc.freeze()


def _receive(connection):
    _, files, *_ = socket.recv_fds(connection, 1, MOST_FILES)
    with connection.makefile("rb") as stream:
        try:
            return marshal.load(stream), files
        except EOFError:  # The stand-in was killed.
            return None, files


def _tell(connection, number):
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"%d\n" % number)


def _serve(kind, listener):
    """Returns only in a fork, with its job and the stand-in's files."""
    forks, is_ready = {}, False  # For each pid, the connection to its stand-in.
    ends, bell = socket.socketpair()  # It rings when a fork has ended.
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = select.select([listener, sys.stdin, ends, *forks.values()], [], [])[0]
        if ends in ready:
            ends.recv(4096)
        for pid, connection in list(forks.items()):
            if is_orphan := connection in ready or sys.stdin in ready:
                os.kill(pid, signal.SIGKILL)
            ended, status = os.waitpid(pid, 0 if is_orphan else os.WNOHANG)
            if ended:
                _tell(connection, os.waitstatus_to_exitcode(status))
                connection.close()
                del forks[pid]
        if sys.stdin in ready:
            os._exit(0)
        if listener not in ready:
            continue
        if not is_ready:
            _import_all(*IMPORTS[kind])
            is_ready = True
        connection, _ = listener.accept()
        job, files = _receive(connection)
        if job and not (pid := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for other in (listener, ends, bell, *forks.values()):
                other.close()
            _join(job)
            _tell(connection, os.getpid())
            connection.close()
            return job, files
        for number in files:
            os.close(number)
        if job:
            forks[pid] = connection
        else:
            connection.close()


def _join(job):
    """Signals reach the fork as they would its stand-in."""
    with contextlib.suppress(PermissionError):  # That has a session of its own.
        os.setpgid(0, job["group"])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in job["ignored"]:
        signal.signal(number, signal.SIG_IGN)


def _take_over(job, files):
    above = max(job["files"]) + 1
    moved = [fcntl.fcntl(number, fcntl.F_DUPFD, above) for number in files]
    for number in files:
        os.close(number)
    for ours, theirs in zip(moved, job["files"], strict=True):
        assert theirs <= 2 or not os.path.lexists(f"/proc/self/fd/{theirs}")
        os.dup2(ours, theirs)
        os.close(ours)
    os.chdir(job["folder"])
    resource.setrlimit(resource.RLIMIT_FSIZE, job["file_size"])
    os.environ.clear()
    os.environ.update(job["environment"])
    sys.path[:] = job["path"]
    sys.stdout.reconfigure(line_buffering=bool(os.environ.get("PYTHONUNBUFFERED")))
    tempfile.tempdir = None
    clock.follow_environment()
    if os.environ.get("NEXTPOLL_TEST_SHARED_FIGURES"):
        importlib.import_module("figures").share_among_reports()


def _run(option, target, *arguments):
    sys.argv[:] = [option, *arguments]
    if option == "-c":
        exec(target, {"__name__": "__main__"})
        return
    if not hasattr(sys.modules.get(target), "__path__"):
        sys.modules.pop(target, None)  # It runs anew, as the main module.
    runpy.run_module(target, run_name="__main__", alter_sys=True)


def _status_of(command):
    try:
        _run(*command)
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _exit(status):
    """Ends as Python does, short of taking the libraries apart, which would copy their memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    clock.install()
    job, files = _serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
    _take_over(job, files)
    _exit(_status_of(job["command"]))
