"""Reads CSV and its relatives, with any separator, and with quotes as people really type them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.formula_escaping import restored
from warehouse.reading.columns import HEADER_SEARCH_ROWS, PROBLEM, ROW, Columns, empty_file

MAX_ROW_CHARACTERS = 2**24
_BLOCK_CHARACTERS = 2**23
_SEPARATORS = ",;\t|"
_SURPLUS = "it has more cells than the header; put quotes around text that holds the separator"


def delimited_batches(text: IO[str], path: Path, columns: Columns) -> Iterator[pl.DataFrame]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    separator, first_rows = _first_rows(text, path, columns)
    index = columns.header_index(first_rows)
    header = first_rows[index]
    places = columns.positions(header)
    width = len(header)
    if columns.headerless and not columns.fit(header)[0] and width >= len(columns.required):
        index, places = -1, dict(zip(columns.names, range(width), strict=False))
    columns.check(places, header, path)
    fields = {column: f"field_{place}" for column, place in places.items()}
    # Files that were joined end to end repeat their header.
    is_header = pl.all_horizontal(
        pl.col(field).eq_missing(header[places[column]]) for column, field in fields.items()
    )
    surplus = pl.col(f"field_{width}").str.contains(rf"[^\s{re.escape(separator)}]")
    next_row = 1
    for block in _blocks(text, path, separator, width, set(places.values())):
        rows = block.with_row_index(ROW, next_row).filter(pl.col(ROW) > index + 1)
        next_row += block.height
        rows = rows.filter(~is_header) if index >= 0 else rows
        yield rows.select(
            ROW,
            pl.when(surplus).then(pl.lit(_SURPLUS)).alias(PROBLEM),
            **{column: restored(rows[field]) for column, field in fields.items()},
        )


def _first_rows(text: IO[str], path: Path, columns: Columns) -> tuple[str, list[list[str]]]:
    """Find the separator that gives the best header, and the rows that the header is among."""
    lines = _lines(text.read(2**20).lstrip("\ufeff"))[: HEADER_SEARCH_ROWS * 10]
    text.seek(0)
    if not any(line.strip() for line in lines):
        raise empty_file(path)
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)
    candidates = {
        separator: list(islice(_Records(lines, separator, final=True), HEADER_SEARCH_ROWS))
        for separator in (declared[1] if declared else _SEPARATORS)
    }

    def merit(separator: str) -> tuple[tuple[bool, int], int, int]:
        rows = candidates[separator]
        header = rows[columns.header_index(rows)]
        alike = sum(len(row) == len(header) for row in rows)
        return columns.fit(header), alike if len(header) > 1 else 0, len(header)

    best = max(candidates, key=merit)
    return best, candidates[best]


def _lines(block: str) -> list[str]:
    # Unlike str.splitlines, this leaves U+2028 and form feeds inside their cells.
    return io.StringIO(block, newline="").readlines()


def _blocks(
    text: IO[str], path: Path, separator: str, width: int, wanted: set[int]
) -> Iterator[pl.DataFrame]:
    """Yield every row, as ``field_N`` for each wanted place. ``field_{width}`` has any surplus."""
    unfinished = ""
    while True:
        fresh = text.read(_BLOCK_CHARACTERS)
        rest_of_line = text.readline(MAX_ROW_CHARACTERS)
        if len(rest_of_line) == MAX_ROW_CHARACTERS:
            raise NextpollError(f"{path} has a line of over 16 MB. Check that it is a table.")
        block, unfinished = unfinished + fresh + rest_of_line, ""
        if not block:
            return
        if '"' in block:
            records = _Records(_lines(block), separator, final=len(fresh) < _BLOCK_CHARACTERS)
            yield _frame(list(records), width, wanted)
            unfinished = records.unfinished
        else:
            # Without quotes a line is a row, and Polars splits those five times faster.
            block = block.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
            lines = pl.Series([block]).str.split("\n").explode()
            yield lines.str.splitn(separator, width + 1).struct.unnest()


def _frame(rows: Sequence[list[str]], width: int, wanted: set[int]) -> pl.DataFrame:
    cells = {
        f"field_{place}": [row[place] if place < len(row) else None for row in rows]
        for place in wanted
    }
    cells[f"field_{width}"] = ["".join(row[width:]) for row in rows]
    return pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))


class _Records:
    """The rows in some lines. A stray quote spoils its own line at worst, never those below.

    Unless the lines are ``final``, a row that is open at their end is left in ``unfinished``.
    """

    def __init__(self, lines: list[str], separator: str, final: bool) -> None:
        self._lines, self._separator, self._final = lines, separator, final
        self.unfinished = ""

    def __iter__(self) -> Iterator[list[str]]:
        lines, done = self._lines, 0
        while done < len(lines):
            start = done
            remaining = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(
                remaining, delimiter=self._separator, skipinitialspace=True, strict=True
            )
            try:
                for row in reader:
                    done = start + reader.line_num
                    yield row
            except csv.Error:
                if start + reader.line_num == len(lines) and not self._final:
                    self.unfinished = "".join(lines[done:])
                    return
                yield self._loosely(lines[done].rstrip("\r\n"))
                done += 1

    def _loosely(self, line: str) -> list[str]:
        """Split a line in which only quotes that both open and end a cell count as such."""
        pieces = line.split(self._separator)
        ends = [piece.rstrip().endswith('"') for piece in pieces]
        last_end = max((place for place, end in enumerate(ends) if end), default=-1)
        cells, place = [], 0
        while place < len(pieces):
            stop, piece = place, pieces[place].strip()
            opens = piece.startswith('"') and (ends[place] or piece.count('"') % 2)
            if opens and place + (piece == '"') <= last_end:
                stop = ends.index(True, place + (piece == '"'))
                piece = self._separator.join(pieces[place : stop + 1]).strip()
                piece = piece[1:-1].replace('""', '"')
            cells.append(piece)
            place = stop + 1
        return cells
