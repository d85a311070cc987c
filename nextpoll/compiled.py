"""Numba compilation with a disk cache that cannot serve stale code."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_KERNEL = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def compiled(function: Function) -> Function:
    """Compile on first call. The code releases the GIL and does not check for division by zero."""
    return _compiled(function)


def compiled_in_place(function: Function) -> Function:
    """Compile a function that creates no array, and so need not count references to any."""
    return _compiled(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile what only compiled code calls, which is much faster without an entry from Python."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy")(function))


def kernel(function: Function) -> Function:
    """Compile such a helper that creates no array either, and whose sums may be reordered."""
    return cast(Function, numba.njit(**_KERNEL)(function))


def inlined(function: Function) -> Function:
    """Compile a small kernel into its callers, where its arrays' lengths are constants."""
    return cast(Function, numba.njit(forceinline=True, **_KERNEL)(function))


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
    """Return a digest that changes whenever that part of ``nextpoll`` does."""
    shared = [_PACKAGE / "compiled.py", _PACKAGE / "times.py"]
    sources = [*shared, *sorted((_PACKAGE / subpackage).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
