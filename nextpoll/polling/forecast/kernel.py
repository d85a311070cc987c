"""Compilation for the step's inner functions."""

from typing import cast

import numba

from nextpoll.compiled import Function


def kernel(function: Function) -> Function:
    """For a function that allocates nothing and that only compiled code calls.

    Without wrappers for Python and without reference counts, the step compiles in half the time.
    Its callers' disk cache covers it.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(
        Function,
        numba.njit(error_model="numpy", fastmath={"arcp", "contract", "nsz", "reassoc"}, **options)(
            function
        ),
    )
