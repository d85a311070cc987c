"""What platforms and their tools export, turned into plain post records.

Each module knows one export. Numbers arrive as text, and no value is trusted to have its
documented type. Only what an export marks as public is taken, wherever it says so at all.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from nextpoll.errors import NextpollError
from warehouse.imports.platforms import (
    facebook,
    instagram,
    mastodon,
    reddit,
    telegram,
    x,
    x_archive,
    zeeschuimer,
)
from warehouse.imports.platforms.fields import ExportedFile
from warehouse.reading.archives import files_in
from warehouse.reading.columns import plain
from warehouse.reading.records import Record, Reshape
from warehouse.reading.sources import Warn, explaining

_POST_FILES = (x_archive, mastodon, telegram, facebook, instagram)
_PRIVATE_FOLDER = re.compile(r"messages|inbox|direct_messages\w*|files")


def parts_of(path: Path) -> list[Path]:
    """Return the files with the posts of a download: a zip file, a folder, or one of its files."""
    with explaining(path):
        inside = files_in(path)
        if not inside and not path.is_dir():
            return x_archive.with_later_parts(path)
    parts = [
        file
        for file in inside
        if any(export.POST_FILES.fullmatch(file.name) for export in _POST_FILES)
        and not any(map(_PRIVATE_FOLDER.fullmatch, file.relative_to(path).parts[:-1]))
    ]
    if parts or not path.is_dir():
        return parts or [path]
    raise NextpollError(
        f"{path} is a folder without the posts of a known download. Name the files in it to read. "
        "Telegram, Facebook and Instagram must be asked for JSON, not HTML."
    )


@contextmanager
def platform_records(path: Path, chosen_columns: Sequence[str], warn: Warn) -> Iterator[Reshape]:
    """Give the reader of a file's JSON objects. A column that the user chose stays as it is."""
    export, chosen = ExportedFile(path, warn), set(map(plain, chosen_columns))
    archive = x_archive.Archive.around(export)
    readers: list[Reshape] = [
        zeeschuimer.records,
        reddit.records,
        lambda value: mastodon.records(value, export),
        telegram.records,
        archive.records if archive else x.records,
        facebook.FacebookDownload(export).records,
        instagram.InstagramDownload(export).records,
    ]

    def reshape(value: Record) -> Iterable[Record | str] | None:
        for reader in readers:
            if (records := reader(value)) is not None:
                kept = {key: value[key] for key in value if plain(key) in chosen} if chosen else {}
                return (kept | each if isinstance(each, dict) else each for each in records)
        return None

    yield reshape
    if archive:
        archive.report()
