"""Numba's option ``_nrt`` is private, so only releases that were tried are allowed."""

import tomllib
from pathlib import Path

import numba
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from nextpoll.compiled import compiled, compiled_in_place


def test_only_the_minor_release_of_numba_that_is_tested_can_be_installed():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (allowed,) = (
        r.specifier for r in map(Requirement, project["dependencies"]) if r.name == "numba"
    )
    major, minor, *_ = Version(numba.__version__).release

    assert numba.__version__ in allowed
    assert not list(allowed.filter([f"{major}.{minor - 1}", f"{major}.{minor + 1}"]))


def test_code_compiled_in_place_runs_without_numbas_runtime():
    def allocate(size):
        return np.zeros(size).sum()

    assert compiled(allocate)(3) == 0
    with pytest.raises(numba.TypingError, match="array passed into the function"):
        compiled_in_place(allocate)(3)
