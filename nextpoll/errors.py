"""The one kind of error that is the user's to fix, and how it is told from a bug."""

import errno
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

# Polars, Arrow and SQLite report a full disk in exceptions of their own, with no error number.
_SIGNS_OF_A_FULL_DISK = (
    os.strerror(errno.ENOSPC),
    os.strerror(errno.EDQUOT),
    "database or disk is full",
)


class NextpollError(Exception):
    """Bad input or configuration. The message is one line: what happened, to what, what to do.

    Write it for the command line, with flags such as ``--restart`` and commands in quotes, such as
    ``'nextpoll add'``. The UI shows settings and jobs in their place. Neither shows a traceback.
    """


def users_mistake(error: BaseException) -> NextpollError | None:
    """Return what the user can mend behind an exception, or None if it is a bug."""
    # Importing pydantic would slow every command down, and without it none of its errors exist.
    pydantic = sys.modules.get("pydantic_core")
    for cause in _causes(error):
        if isinstance(cause, NextpollError):
            return cause
        if pydantic and isinstance(cause, pydantic.ValidationError):
            return NextpollError(" ".join(map(_bad_value, cause.errors())))
        if _is_full_disk(cause):
            path = getattr(cause, "filename", None)
            where = f" that holds {path}" if isinstance(path, str) else ""
            return NextpollError(f"The disk{where} is full. Free some space, and run it again.")
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield from _causes(member)
    if error.__cause__:
        yield from _causes(error.__cause__)


def _is_full_disk(error: BaseException | None) -> bool:
    """Tell whether a full disk raised this error, or one whose cleaning up then failed."""
    while error and not any(sign in str(error) for sign in _SIGNS_OF_A_FULL_DISK):
        error = error.__context__
    return error is not None


def _bad_value(problem: Mapping[str, Any]) -> str:
    rule = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{rule}."
    flag = "--" + str(problem["loc"][0]).replace("_", "-")
    # Text is not repeated, since it may be an address with a password.
    value = problem["input"] if isinstance(problem["input"], int | float) else "The value"
    return f"{value} will not do for {flag}. {rule.replace('Input should', 'It should')}."
