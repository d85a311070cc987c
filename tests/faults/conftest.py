import pytest

from tests.support.faults import Faults


@pytest.fixture
def faults(workspace, tmp_path, monkeypatch):
    return Faults(workspace, tmp_path, monkeypatch)


@pytest.fixture(params=[[], ["--delay", "0"]], ids=["default-delay", "no-delay"])
def delay(request):
    return request.param
