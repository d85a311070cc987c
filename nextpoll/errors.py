"""The one kind of error that is the user's to fix, and how it is told from a bug."""

import errno
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

_FULL = "The disk{where} is full. Free some space, and run it again."
# Polars, Arrow, SQLite and Dagster report these in exceptions of their own, with no error number.
_STORAGE_FAULTS = {
    os.strerror(errno.ENOSPC): _FULL,
    os.strerror(errno.EDQUOT): _FULL,
    "database or disk is full": _FULL,
    "disk I/O error": "The disk is full or failing. Free some space, and run it again.",
    "too many retries for DB connection": "PostgreSQL is out of reach. Run it again when it is up.",
}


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
        if fault := _storage_fault(cause):
            return fault
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield from _causes(member)
    if error.__cause__:
        yield from _causes(error.__cause__)


def _storage_fault(error: BaseException | None) -> NextpollError | None:
    """Explain this error, or one whose cleaning up then failed, if the storage caused it."""
    while error is not None:
        path = getattr(error, "filename", None)
        where = f" that holds {path}" if isinstance(path, str) else ""
        for sign, message in _STORAGE_FAULTS.items():
            if sign in str(error):
                return NextpollError(message.format(where=where))
        error = error.__context__
    return None


def _bad_value(problem: Mapping[str, Any]) -> str:
    rule = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{rule}."
    flag = "--" + str(problem["loc"][0]).replace("_", "-")
    # Text is not repeated, since it may be an address with a password.
    value = problem["input"] if isinstance(problem["input"], int | float) else "The value"
    return f"{value} will not do for {flag}. {rule.replace('Input should', 'It should')}."
