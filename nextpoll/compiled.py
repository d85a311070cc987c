"""Numba compilation with a disk cache that cannot serve stale code."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent


def compiled(function: Function) -> Function:
    """Compile on first call. The code releases the GIL and does not check for division by zero."""
    return _compiled(function)


def compiled_in_place(function: Function) -> Function:
    """The same for a function that creates no array, and so need not count references to any."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **more: bool) -> Function:
    options = {"nogil": True, "error_model": "numpy", **more}
    package, _, module = function.__module__.partition(".")
    if package != _PACKAGE.name:
        return cast(Function, numba.njit(**options)(function))
    # Numba notices a change to a function's own file, but not to a callee in another. It names
    # cache files after the function, so a digest of the whole subpackage in the name covers both.
    function.__qualname__ += f"_{source_digest(module.partition('.')[0])}"
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder that the cache could be written to.
        return cast(Function, numba.njit(**options)(function))


@functools.cache
def source_digest(subpackage: str) -> str:
    """Changes whenever the code of that part of ``nextpoll`` does."""
    shared = [_PACKAGE / "compiled.py", _PACKAGE / "times.py"]
    sources = [*shared, *sorted((_PACKAGE / subpackage).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
