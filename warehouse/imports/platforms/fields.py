"""What the readers of exports share."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nextpoll.ids import id_digest
from warehouse.reading.archives import is_file
from warehouse.reading.records import Record, document_values
from warehouse.reading.sources import Warn, as_text, ignore, open_unpacked

# Posts, or in place of one the reason why it is skipped. None stands for another kind of object.
Records = Iterable[Record | str] | None

NOT_PUBLIC = "it is not public"
_DEEPEST_FILE = 3


class ExportedFile:
    """A file of a download, whose neighbours can say what it does not."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self.path = path
        self.warn_once = cache(lambda text: warn(f"{path}: {text}"))

    def beside(self, name: str) -> Iterator[Any]:
        """Yield the items of the JSON file of that name in the same folder, if there is one."""
        return values_in(self.path.with_name(name))

    def above(self, *names: str) -> Any:
        """Return the content of the first of these files, each named from the download's top."""
        places = (top / name for top in self.path.parents[:_DEEPEST_FILE] for name in names)
        return next((value for place in places for value in values_in(place)), None)


def values_in(path: Path) -> Iterator[Any]:
    if is_file(path):
        with open_unpacked(path) as file:
            yield from document_values(as_text(file, path, None, ignore), path)


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def objects(value: Any) -> list[Record]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def unnamed_original(author: str, text: str) -> str:
    """Stand in for the id of a reposted post, where an export gives only its author and text."""
    return f"{author}:{id_digest(text)}"


def meta_text(value: Any, *keys: str) -> str:
    """Read a text of Facebook's or Instagram's, who write each byte of UTF-8 as a character."""
    text = text_at(value, *keys)
    with contextlib.suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text
