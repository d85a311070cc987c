"""Sorts what a database refuses into what will pass and what never will."""

import sqlite3

import sqlalchemy as sa

from nextpoll.errors import NextpollError

# PostgreSQL's classes of errors: bad data and limits; and a full disk.
_UNSTORABLE_CLASSES = ("22", "54")
_DISK_FULL = "53100"
# A standby that is about to take over refuses writes for a while.
_READ_ONLY = "25006"


class UnavailableError(NextpollError):
    """The warehouse is locked or out of reach. The same work may succeed later."""

    advice = "Run it again when its server is up and no other program holds it."

    def __init__(self, cause: str) -> None:
        super().__init__(f"The warehouse is not available: {cause}. {self.advice}")
        self.cause = cause


class DiskFullError(UnavailableError):
    """The warehouse's disk takes no more."""

    advice = "What was stored before is safe. Free some space on its disk, and run it again."


class UnstorableError(NextpollError):
    """The warehouse refuses these values, and always will."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The warehouse cannot store a value: {cause}. Correct or omit it.")
        self.cause = cause


def explained(error: Exception) -> NextpollError | None:
    """Return the error that people are shown in place of a driver's, or None for a bug."""
    if not isinstance(error, sa.exc.DBAPIError):
        return None
    # Only the first line, since the others quote the statement and its values.
    cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
    state = getattr(error.orig, "pgcode", None) or ""
    code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
    if state[:2] in _UNSTORABLE_CLASSES or isinstance(
        error, sa.exc.DataError | sa.exc.IntegrityError
    ):
        return UnstorableError(cause)
    if state == _DISK_FULL or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return DiskFullError(cause)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY):
        return NextpollError(
            f"Cannot use the warehouse: {cause}. "
            "Check the permissions of warehouse.sqlite, or restore it from a backup."
        )
    is_lost = isinstance(error, sa.exc.OperationalError) and code != sqlite3.SQLITE_ERROR
    if is_lost or error.connection_invalidated or state == _READ_ONLY:
        return UnavailableError(cause)
    return None
