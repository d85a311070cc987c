"""Compilation for the step's inner functions, which allocate nothing.

Only compiled code can call them, and their callers' disk cache covers them. Without wrappers for
Python and without reference counts, the step compiles in half the time.
"""

from typing import cast

import numba

from nextpoll.compiled import Function

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a small kernel into its callers, where its arrays' lengths are constants."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
