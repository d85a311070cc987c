"""Forks spiders' processes from one that has done their imports, which take most of their time.

The process that the product starts only stands in for the fork. It hands over its standard
streams, folder and environment, passes SIGTERM on, and ends as the fork does.
"""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from pathlib import Path

CHILD = "scrapers.fetching.child"
STREAMS = [0, 1, 2]


def stand_in(address):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"."], STREAMS)
    connection.sendall(json.dumps([os.path.realpath("."), dict(os.environ)]).encode() + b"\n")
    answers = connection.makefile()
    pid = int(answers.readline())

    def pass_on(number, _frame):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    signal.signal(signal.SIGTERM, pass_on)
    status = int(answers.readline())
    if status < 0:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


def _import_spiders():
    for module in pkgutil.walk_packages(importlib.import_module("scrapers").__path__, "scrapers."):
        importlib.import_module(module.name)
    del sys.modules[CHILD]  # Each fork runs it as its main module.
    threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert "polars-0\n" not in threads, "An import ran a query, so Polars would hang in a fork."
    gc.freeze()


def _await_stand_in(listener):
    """Returns only in a new process, with the connection. Ends when standard input closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if "scrapers" not in sys.modules:
            _import_spiders()
        connection, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return connection
        connection.close()
    os._exit(0)


def _run_child(connection):
    _, streams, *_ = socket.recv_fds(connection, 1, len(STREAMS))
    with connection.makefile() as lines:
        folder, environment = json.loads(lines.readline())
    if pid := os.fork():
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"%d\n" % pid)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    connection.close()
    for theirs, ours in zip(streams, STREAMS, strict=True):
        os.dup2(theirs, ours)
        os.close(theirs)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    runpy.run_module(CHILD, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _run_child(_await_stand_in(socket.socket(fileno=int(sys.argv[1]))))
