"""The real web app, served from a thread of the test's process."""

import contextlib
import threading

import pytest

from pipelines.web.addresses import address, listen
from pipelines.web.app import create_app, server


@contextlib.contextmanager
def serving(workspace, **options):
    """Yields the app's address, without a final slash. ``options`` go to ``create_app``."""
    running = server(create_app(workspace, **options))
    with listen("127.0.0.1", 0) as listener:
        url = address(listener)
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            running.should_exit = True
            thread.join()


@pytest.fixture
def web(workspace):
    """The address of the app on the ``workspace`` fixture."""
    with serving(workspace) as url:
        yield url
