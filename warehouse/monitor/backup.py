"""Copies a workspace into one zip file while it is in use, and makes a workspace of such a file."""

import json
import shutil
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO

from nextpoll.errors import NextpollError
from nextpoll.home import WAREHOUSE_FILE
from nextpoll.times import iso
from warehouse.postgres import is_postgres
from warehouse.reading.archives import names_in
from warehouse.scratch import (
    PARTIAL,
    folder_in_use,
    remove_abandoned,
    remove_abandoned_drafts,
    whole_file,
)
from warehouse.search.folders import INDEX_FOLDER
from warehouse.tables.polling import pollers, schedules
from warehouse.workspace import Workspace

Say = Callable[[str], None]

_FORMAT = 1
_MANIFEST = "nextpoll-backup.json"
# What is made again when it is missed, and what only a running process needs.
_CACHES = (INDEX_FOLDER, "compiled", "lost+found")
_PASSING = ("*.lock", "*+lock", "*.alive", "*-wal", "*-shm", "*-journal", "*.partial", "ui.log")
_DATABASES = (".sqlite", ".db")
_PIECE_BYTES = 2**20
_ON_POSTGRES = (
    "The warehouse is on PostgreSQL. Use its own tools, pg_dump and pg_restore, and copy the "
    "workspace's folder beside the dump. The manual's page on the monitor has the commands."
)


def back_up(workspace: Workspace, target: Path, say: Say = lambda _: None) -> int:
    """Write the backup, whole or not at all, and count its files."""
    if is_postgres(workspace.database_url):
        raise NextpollError(_ON_POSTGRES)
    target = target.resolve()
    if target.is_relative_to(workspace.home):
        raise NextpollError(f"{target} is inside the workspace. Keep the backup somewhere else.")
    if target.exists() and not _is_backup(target):
        raise NextpollError(f"{target} exists and is no earlier backup. Choose another name.")
    if not (workspace.database_url or (workspace.home / WAREHOUSE_FILE).exists()):
        raise NextpollError(f"There is nothing to back up in {workspace.home}. Set NEXTPOLL_HOME.")
    warehouse = Path(str(workspace.database.engine.url.database))
    if workspace.artifacts_url:
        say("The artifacts are kept outside the workspace, and are not part of the backup.")
    manifest = {"format": _FORMAT, "nextpoll": version("nextpoll"), "made_at": iso(time.time())}
    try:
        remove_abandoned_drafts(target)
        with whole_file(target) as file, folder_in_use(target) as scratch:
            Path(file.name).chmod(0o600)
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_MANIFEST, json.dumps(manifest))
                say("Copying the warehouse")
                _add(archive, WAREHOUSE_FILE, warehouse, scratch)
                say("Copying artifacts, reports and the history of runs")
                for path in _files(workspace.home):
                    with suppress(FileNotFoundError):  # A run has replaced or purged it.
                        _add(archive, path.relative_to(workspace.home).as_posix(), path, scratch)
                return len(archive.namelist()) - 1
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise NextpollError(f"Cannot write {target}: {cause}. Choose another place.") from None


def _is_backup(path: Path) -> bool:
    return path.is_file() and (not path.stat().st_size or _MANIFEST in names_in(path))


def _files(folder: Path, is_top: bool = True) -> Iterator[Path]:
    with suppress(FileNotFoundError):
        for path in sorted(folder.iterdir()):
            if any(map(path.match, _PASSING)) or (
                is_top and path.name in (*_CACHES, WAREHOUSE_FILE)
            ):
                continue
            if path.is_dir() and (is_top or not path.is_symlink()):
                yield from _files(path, False)
            elif path.is_file():
                yield path


def _add(archive: zipfile.ZipFile, name: str, path: Path, scratch: Path) -> None:
    # By its name, since closing a database's file would drop this process's locks on it.
    if not name.endswith(_DATABASES):
        with path.open("rb") as file:
            _write(archive, name, file)
        return
    copy = scratch / "copy"
    try:
        source = sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=120)
    except sqlite3.OperationalError:
        path.stat()  # Raises if the file has gone meanwhile.
        raise
    # In one step, the copy is of one transaction, which keeps no writer waiting.
    with closing(source), closing(sqlite3.connect(copy)) as target:
        target.execute("PRAGMA synchronous=OFF")
        source.backup(target)
    with copy.open("rb") as file:
        _write(archive, name, file)
    copy.unlink()


def _write(archive: zipfile.ZipFile, name: str, file: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(file, member, _PIECE_BYTES)


def restore(workspace: Workspace, source: Path, say: Say = lambda _: None) -> str:
    """Fill an empty workspace from a backup that passes its checks, and say when that was made."""
    if workspace.database_url:
        raise NextpollError(
            _ON_POSTGRES
            if is_postgres(workspace.database_url)
            else "A backup is restored into the workspace's folder. Unset NEXTPOLL_DATABASE_URL."
        )
    home = workspace.home
    remove_abandoned(home.glob(f"*{PARTIAL}"))
    if any(path.name not in _CACHES for path in home.iterdir()):
        raise NextpollError(
            f"{home} is not empty, and nothing is overwritten. "
            "Set NEXTPOLL_HOME to a new folder, or move this one away."
        )
    with folder_in_use(home / "restoring") as staging:
        say("Unpacking and checking the backup")
        try:
            made_at = _unpack(source, staging)
            _check(staging / WAREHOUSE_FILE)
        except (zipfile.BadZipFile, zlib.error, sqlite3.Error, EOFError, ValueError) as error:
            raise _damaged(source, str(error)) from None
        except (KeyError, TypeError, NotImplementedError, RuntimeError):
            raise _damaged(source, "it lacks what every backup has") from None
        except OSError as error:
            raise NextpollError(
                f"Cannot restore {source}: {error.strerror}. Check the file and the disk."
            ) from None
        # Opening migrates it. The pollers that it knows may still run, but on the original.
        with closing(Workspace(staging)) as staged, staged.database.write() as connection:
            connection.execute(pollers.delete())
            connection.execute(schedules.update().values(holder=None))
        shutil.rmtree(home / INDEX_FOLDER, ignore_errors=True)
        for path in sorted(staging.iterdir(), key=lambda path: path.name == WAREHOUSE_FILE):
            path.rename(home / path.name)
    return made_at


def _damaged(source: Path, cause: str) -> NextpollError:
    return NextpollError(
        f"{source} is damaged, or is no backup of nextpoll: {cause.rstrip('.')}. Use another file."
    )


def _unpack(source: Path, folder: Path) -> str:
    with zipfile.ZipFile(source) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > _FORMAT:
            raise NextpollError(f"A newer nextpoll wrote {source}. Upgrade nextpoll.")
        archive.getinfo(WAREHOUSE_FILE)
        members = [each for each in archive.infolist() if each.filename != _MANIFEST]
        if (size := sum(each.file_size for each in members)) > shutil.disk_usage(folder).free:
            raise NextpollError(
                f"The backup needs {size / 2**20:,.0f} MB, more than is free. Free some space."
            )
        for member in members:
            name = PurePosixPath(member.filename)
            if not name.parts:
                raise ValueError("a file in it has no name")
            if name.is_absolute() or ".." in name.parts:
                raise ValueError("it names a file outside the workspace")
            # Unpacking compares each file with its checksum.
            unpacked = Path(archive.extract(member, folder))
            if unpacked.suffix == ".key":
                unpacked.chmod(0o600)
        return str(manifest["made_at"])


def _check(warehouse: Path) -> None:
    with closing(sqlite3.connect(warehouse)) as connection:
        connection.execute("SELECT version_num FROM alembic_version")
        if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise ValueError(" ".join(verdict.split()))
