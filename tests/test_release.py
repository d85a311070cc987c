"""A program written against a release keeps working: every name that it offered is still there."""

from pathlib import Path

import pytest

from tests.support.surface import surface


@pytest.mark.parametrize("release", ["0.1.0"])
def test_every_released_name_is_still_offered(release):
    released = (Path(__file__).parent / "releases" / f"{release}.txt").read_text().splitlines()

    assert sorted(set(released) - set(surface())) == []
