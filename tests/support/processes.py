"""A pytest plugin that makes the tests' processes, and those that they start, cheaper."""

import gc
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

FORK_SERVER = "NEXTPOLL_TEST_FORK_SERVER"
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


@pytest.fixture(scope="session")
def fork_server():
    """The address of startup/fork_server.py. Spiders use it while ``FORK_SERVER`` is set to it."""
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
            number = listener.fileno()
            command = [sys.executable, "-P", "-m", "fork_server", str(number)]
            server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[number])
        with server:
            yield f"{folder}/socket"
