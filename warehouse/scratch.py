"""Temporary files and folders that do not outlast a killed process for long.

Each is locked while it is in use. The system drops the lock when its process dies, however it
dies, so the next run can tell what is abandoned, and removes that.
"""

import errno
import glob
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from nextpoll.errors import NextpollError

# The pattern of what ``whole_file`` adds to a name until the file is whole.
PARTIAL = f".{'[0-9a-f]' * 32}.partial"


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """Make a private temporary folder, after removing the abandoned ones of the same purpose."""
    with temporary_place() as parent:
        remove_abandoned(parent.glob(f"nextpoll-{purpose}-*{PARTIAL}"))
        with folder_in_use(parent / f"nextpoll-{purpose}-files") as folder:
            yield folder


def folder_in_use(path: Path) -> AbstractContextManager[Path]:
    """Make a private temporary folder, whose name is that of ``path`` with ``PARTIAL``."""
    return _in_use(path, lambda new: new.mkdir(0o700))


@contextmanager
def temporary_place() -> Iterator[Path]:
    """Give the folder for temporary files, and say in one line if it runs out of room."""
    remedy = "Free some space, or set TMPDIR to a folder with more room."
    try:
        place = Path(tempfile.gettempdir())
    except FileNotFoundError:
        raise NextpollError(f"There is nowhere to write temporary files. {remedy}") from None
    try:
        yield place
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise NextpollError(
            f"Cannot write temporary files in {place}: {error.strerror}. {remedy}"
        ) from None


@contextmanager
def whole_file(target: Path) -> Iterator[IO[bytes]]:
    """Open a file that replaces ``target`` whole or not at all, even if the power fails."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _in_use(target, Path.touch) as partial:
        with partial.open("wb") as file:
            yield file
        _sync(partial, os.O_RDWR)  # Windows syncs only what is open for writing.
        partial.replace(target)
    with suppress(OSError):  # Some file systems cannot sync a folder.
        _sync(target.parent, os.O_RDONLY)


def link_whole(source: Path, target: Path) -> None:
    """Replace ``target`` by a hard link to a file, whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(partial_name(target.name))
    partial.hardlink_to(source)
    partial.replace(target)
    partial.unlink(missing_ok=True)  # It stays if the two were one file already.


def partial_name(name: str) -> str:
    return f"{name}.{uuid.uuid4().hex}.partial"


def remove_abandoned_drafts(target: Path) -> None:
    """Remove what killed processes left of their attempts to write this file."""
    remove_abandoned(target.parent.glob(glob.escape(target.name) + PARTIAL))


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Remove those of these temporary files and folders that no living process is using."""
    for path in list(paths):
        with suppress(OSError), _locked(path, alone=True):
            _remove(path)


@contextmanager
def _in_use(name: Path, create: Callable[[Path], None]) -> Iterator[Path]:
    while True:
        path = name.with_name(partial_name(name.name))
        create(path)
        with ExitStack() as stack:
            with suppress(OSError):  # Where nothing can be locked, nothing is removed either.
                stack.enter_context(_locked(path, alone=False))
            stack.callback(_remove, path)
            if path.exists():  # Until it was locked, another process could take it for abandoned.
                yield path
                return


@contextmanager
def _locked(path: Path, alone: bool) -> Iterator[None]:
    """Hold a shared lock, or one ``alone``, which is refused at once if the path is in use."""
    try:
        import fcntl  # filelock would need a second file beside each, and cannot lock a folder.
    except ImportError:
        raise OSError("This system has no flock.") from None
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def _sync(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
