"""A pytest plugin that makes the tests' processes, and those that they start, cheaper."""

import contextlib
import gc
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

FORK_SERVERS = "NEXTPOLL_TEST_FORK_SERVERS"  # See startup/.
STARTUP = Path(__file__).with_name("startup")
MEMORY = Path("/dev/shm")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests():
    gc.set_threshold(50_000)  # As in startup/sitecustomize.py.
    paths = [str(STARTUP), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, dict.fromkeys(paths)))
    # Idle threads of these pools spin, on cores that other tests need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Dagster waits for the disk several times for each event that it stores.
    if os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 * 2**30:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


@contextlib.contextmanager
def _fork_servers():
    """Yields the folder of their sockets, which has a short path, as those need."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as servers:
        for kind in ("spiders", "commands"):
            with socket.create_server(f"{folder}/{kind}", family=socket.AF_UNIX) as listener:
                number = listener.fileno()
                command = [sys.executable, "-P", "-m", "fork_server", kind, str(number)]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [number]}
                servers.enter_context(subprocess.Popen(command, process_group=0, **pipes))
        yield folder


def pytest_configure(config):
    """The product's processes are forks from here on. The workers of xdist share the servers."""
    if sys.platform == "linux" and FORK_SERVERS not in os.environ:
        running = contextlib.ExitStack()
        os.environ[FORK_SERVERS] = running.enter_context(_fork_servers())
        config.add_cleanup(running.close)


@pytest.fixture
def no_forks(monkeypatch):
    """The test's processes start as a user's do, for a test of how they start or of their tree."""
    monkeypatch.setenv(FORK_SERVERS, "")
