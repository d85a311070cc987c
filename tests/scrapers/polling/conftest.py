import pytest

from tests.support.platforms import Clock


@pytest.fixture
def clock():
    return Clock()
