"""Looks into zip files as into folders: ``archive.zip/data/tweets.js`` names a file in one."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

from nextpoll.errors import NextpollError

MAX_FILES = 1_000_000
_DEEPEST_FOLDER = 5


def zip_around(path: Path) -> Path | None:
    """Return the zip file that the path leads into, if it does."""
    with suppress(OSError):
        outer = next((each for each in path.parents if each.exists()), None)
        return outer if outer and outer.is_file() and zipfile.is_zipfile(outer) else None
    return None


@contextmanager
def open_member(archive: Path, path: Path) -> Iterator[tuple[IO[bytes], int]]:
    """Open a file in a zip file, and give its packed size too."""
    with zipfile.ZipFile(archive) as opened:
        found = _members(opened).get(path.relative_to(archive).as_posix())
        if found is None:
            raise FileNotFoundError(2, "No such file in the zip file")
        if found.flag_bits & 1:
            raise NextpollError(f"{archive} has a password. Unpack it, and name the folder.")
        with opened.open(found) as member:
            yield member, found.compress_size


def files_in(place: Path, depth: int = _DEEPEST_FOLDER) -> list[Path]:
    """List the files of a folder, a zip file or a folder in one, down to ``depth`` folders."""
    if place.is_dir():
        files = list(islice(_walk(place, depth), MAX_FILES + 1))
    elif archive := place if place.is_file() and zipfile.is_zipfile(place) else zip_around(place):
        with zipfile.ZipFile(archive) as opened:
            names = list(_members(opened))
        start = len(place.relative_to(archive).parts)
        files = [archive / name for name in names if name.count("/") <= start + depth]
        files = [file for file in files if file.is_relative_to(place)]
    else:
        return []
    if len(files) > MAX_FILES:
        raise NextpollError(f"{place} has over {MAX_FILES:,} files. Name the one with the posts.")
    return sorted(file for file in files if not _is_clutter(file.relative_to(place)))


def is_file(path: Path) -> bool:
    return path.is_file() or (bool(zip_around(path)) and path in files_in(path.parent, 0))


def names_in(archive: Path) -> list[str]:
    """List a zip file's files, or none if it is no zip file that can be read."""
    unreadable = OSError, zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError
    with suppress(*unreadable), zipfile.ZipFile(archive) as opened:
        return opened.namelist()
    return []


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the first file of each name. A member may have none, on which ``is_dir`` fails."""
    files = (each for each in reversed(archive.infolist()) if not each.filename.endswith("/"))
    return {name: each for each in files if (name := _tidy(each.filename))}


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        if len(Path(root).relative_to(folder).parts) >= depth:
            folders.clear()
        yield from (Path(root, name) for name in names)


def _tidy(name: str) -> str:
    """Return a member's name as a path that cannot lead out of its zip file."""
    parts = name.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _is_clutter(path: Path) -> bool:
    return any(part == "__MACOSX" or part.startswith(("._", ".DS_Store")) for part in path.parts)
