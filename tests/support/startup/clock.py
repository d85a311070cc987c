"""A wall clock that a test can set wrong while a process runs."""

import os
import time

VARIABLE = "NEXTPOLL_TEST_CLOCK"  # A file with the seconds that it is off by.

_real = time.time
_file = None


def _now():
    return _real() if _file is None else _real() + int(os.pread(_file, 12, 0))


def install():
    """Comes before the imports, since some of them keep the function that they find."""
    time.time = _now


def follow_environment():
    global _file
    if path := os.environ.get(VARIABLE):
        _file = os.open(path, os.O_RDONLY)
