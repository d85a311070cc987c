"""Finds the wanted columns among a file's, by their usual names."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nextpoll.errors import NextpollError

HEADER_SEARCH_ROWS = 100
ROW = "row"
PROBLEM = "problem"


def plain(name: str) -> str:
    """Simplify a name, so that ``Post ID``, ``postId`` and ``post_id`` are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Columns:
    """The wanted columns. ``names`` maps each to what files call it, the best name first."""

    names: Mapping[str, Sequence[str]]
    required: Collection[str] = ()
    headerless: bool = False
    remedies: Mapping[str, str] | None = None  # What to do about each missing column.
    on_found: Callable[[dict[str, str]], None] | None = None  # Gets the file's name for each.

    @cached_property
    def _plain_names(self) -> dict[str, list[str]]:
        return {column: [plain(name) for name in names] for column, names in self.names.items()}

    def positions(self, header: Iterable[str | None]) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, cell in enumerate(header):
            places.setdefault(plain(cell or ""), place)
        return {
            column: places[found]
            for column, names in self._plain_names.items()
            if (found := next((name for name in names if name in places), None))
        }

    def fit(self, header: Sequence[str | None]) -> tuple[bool, int]:
        """Rate a row as the header: whether it will do, and how many of the columns it has."""
        found = self.positions(header)
        return bool(found) and set(self.required) <= set(found), len(set(found.values()))

    def header_index(self, rows: Sequence[Sequence[str | None]]) -> int:
        """Find the best header among a file's first rows, and the earliest among equals."""
        fits = [self.fit(row) for row in rows]
        if not any(count for _, count in fits):
            return max(range(len(rows)), key=lambda index: sum(map(bool, rows[index])))
        return fits.index(max(fits))

    def check(self, found: Collection[str], header: Iterable[str | None], path: Path) -> None:
        for column in self.required:
            if column not in found:
                name = self.names[column][0]
                present = ", ".join([cell.strip()[:40] for cell in header if cell][:20])
                remedy = (self.remedies or {}).get(column, "Name the columns in the first row.")
                raise NextpollError(
                    f"{path} has no column {name!r} (it has: {' '.join(present.split())}). {remedy}"
                )
        if self.on_found:
            cells = [(cell or "").strip() for cell in header]
            self.on_found({name: cells[place] for name, place in self.positions(cells).items()})


def empty_file(path: Path) -> NextpollError:
    return NextpollError(f"{path} is empty. Check that it was saved in full.")
