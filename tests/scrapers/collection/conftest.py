import contextlib

import pytest

from tests.support.collection import sign_in, watch
from tests.support.platforms import DOUBLES, Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def serve(workspace, monkeypatch, clock):
    """Starts a platform's double on the test's clock, with its accounts as feeds."""
    with contextlib.ExitStack() as stack:

        def start(platform, accounts, watched=True, **options):
            double = stack.enter_context(DOUBLES[platform](accounts, clock, **options))
            sign_in(monkeypatch, double)
            if watched:
                watch(workspace, double)
            return double

        yield start
