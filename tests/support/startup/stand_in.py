"""Lets a fork of fork_server.py do the work of a Python process that has only just started.

The process then only stands in for the fork. It hands over its command line, open files, folder
and environment, passes signals on, and ends as the fork does. If it is killed, so is the fork.
"""

# It does without pathlib, which is slow to import.
# ruff: noqa: PTH109, PTH110, PTH208

import contextlib
import itertools
import marshal
import os
import resource
import signal
import socket
import sys

PASSED_ON = (signal.SIGINT, signal.SIGTERM)
# Which server forks which modules.
SERVERS = {
    "scrapers.fetching.child": "spiders",
    "pipelines.cli": "commands",
    "pipelines.daemon": "commands",
    "pipelines.webserver": "commands",
    "pipelines.monitor.watcher": "commands",
    "pipelines.monitor.web": "commands",
    "dagster": "commands",
}
# How the programs begin that "commands" forks too.
PROGRAMS = (
    "from multiprocessing.spawn ",  # A run of Dagster's UI.
    "import sys;exec(eval(sys.stdin.readline()))",  # A worker of xdist.
    "# May be forked.",
)


def _server(option="", target="", *_):
    if option == "-c":
        return "commands" if target.startswith(PROGRAMS) else None
    return SERVERS.get(target) if option == "-m" else None


def _open_files():
    numbers = map(int, os.listdir("/proc/self/fd"))
    return [number for number in numbers if os.path.lexists(f"/proc/self/fd/{number}")]


def stand_in(folder):
    """Returns only if there is no server for this process, which then starts as usual."""
    command = list(itertools.dropwhile(("-P", "-u").__contains__, sys.orig_argv[1:]))
    if not (server := _server(*command)) or not os.path.exists(address := f"{folder}/{server}"):
        return
    files = _open_files()
    job = {
        "command": command,
        "files": files,
        "folder": os.getcwd(),
        "environment": dict(os.environ),
        "path": sys.path if sys.flags.safe_path else [os.getcwd(), *sys.path],
        "file_size": resource.getrlimit(resource.RLIMIT_FSIZE),
        "group": os.getpgrp(),
        "ignored": [int(each) for each in PASSED_ON if signal.getsignal(each) == signal.SIG_IGN],
    }
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"."], files)
    connection.sendall(marshal.dumps(job))
    answers = connection.makefile("rb")
    pid = int(answers.readline())

    def pass_on(number, _frame):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    for number in PASSED_ON:
        signal.signal(number, pass_on)
    for number in files:
        if number > 2:
            os.close(number)
    status = int(answers.readline() or -signal.SIGKILL)
    if status < 0:
        if -status in PASSED_ON:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
