"""Reads JSON: an array of objects, one object a line, or an object around a list."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.database import storable
from warehouse.pieces import row_pieces
from warehouse.reading.columns import PROBLEM, ROW, Columns

Record = dict[str, Any]
Reshape = Callable[[Record], Iterable[Record | str] | None]

MAX_VALUE_CHARACTERS = 2**30
MAX_LINE_CHARACTERS = 2**28
_BLOCK_CHARACTERS = 2**20
_NESTING = 3
# Comments, a code fence, or the assignment that makes a Twitter archive JavaScript.
_PREAMBLE = re.compile(r"(?:\s|//.*\n|```\w*|window\.[\w.]+\s*=)*+")
_BETWEEN_VALUES = re.compile(r"(?:[\s,;\[\]\x1e\ufeff]|//.*\n|```\w*)*+")
_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]"]')
# Numbers stay as they are written, so that a long id keeps its digits.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def _skip(pattern: re.Pattern[str], text: str, position: int = 0) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def is_json(start: str) -> bool:
    return bool(_START.match(start, _skip(_PREAMBLE, start)))


def record_batches(
    text: IO[str], path: Path, columns: Columns, reshape: Reshape | None
) -> Iterator[pl.DataFrame]:
    """Read JSON as frames. ``reshape`` makes records of the kinds of object that it knows.

    In place of a record, it may give the reason why there is none.
    """
    positions = lru_cache(1024)(columns.positions)
    found: set[str] = set()
    keys: dict[str, None] = {}

    def cells(row: int, record: Record | str) -> tuple[Any, ...]:
        if isinstance(record, str):
            return (row, record, *[None] * len(columns.names))
        flat = _flattened(record)
        places, values = positions(tuple(flat)), list(flat.values())
        found.update(places)
        if len(keys) < 20:
            keys.update(dict.fromkeys(flat))
        texts = (_text(values[places[name]]) if name in places else None for name in columns.names)
        return (row, None, *texts)

    schema = {ROW: pl.UInt32, **dict.fromkeys([PROBLEM, *columns.names], pl.String)}
    rows = (cells(row, record) for row, record in _records(text, path, columns, reshape))
    for batch in row_pieces(rows):
        if keys:
            columns.check(found, keys, path)
        yield pl.DataFrame(batch, schema=schema, orient="row")


def _records(
    text: IO[str], path: Path, columns: Columns, reshape: Reshape | None
) -> Iterator[tuple[int, Record | str]]:
    """Yield each record, or what is wrong in its place, with its line or else its number."""
    by_line = _is_one_value_a_line(text)
    count = 0
    values = _line_values(_lines(text, path)) if by_line else enumerate(document_values(text, path))
    for line, value in values:
        for record in _unwrapped(value, columns, reshape, _NESTING):
            count += 1
            yield line if by_line else count, record


def _unwrapped(
    value: Any, columns: Columns, reshape: Reshape | None, depth: int
) -> Iterator[Record | str]:
    if isinstance(value, list) and depth:
        for item in value:
            yield from _unwrapped(item, columns, reshape, depth - 1)
    elif isinstance(value, str) and len(columns.names) == 1:
        yield {names[0]: value for names in columns.names.values()}
    elif not isinstance(value, dict):
        yield str(value) if isinstance(value, ValueError) else "it is not a JSON object"
    elif reshape and (known := reshape(value)) is not None:
        yield from known
    elif depth == _NESTING and (inner := _wrapped_records(value, columns)):
        yield from _unwrapped(inner, columns, reshape, depth - 1)
    else:
        yield value


def _wrapped_records(value: Record, columns: Columns) -> list[Any] | None:
    """Find the records in ``{"posts": [...]}``, or in the column-wise JSON that pandas writes."""
    if not any(isinstance(item, list | dict) for item in value.values()):
        return None
    if all(isinstance(item, dict) and "0" in item for item in value.values()):
        indexes = next(iter(value.values()))
        return [{name: column.get(index) for name, column in value.items()} for index in indexes]
    lists = [item for item in value.values() if item and isinstance(item, list)]
    longest = max((item for item in lists if isinstance(item[0], dict)), key=len, default=None)
    if longest is None:
        return None
    outer = {key: item for key, item in value.items() if isinstance(item, str)}
    own_fit = columns.fit(list(_flattened(value)))
    if own_fit[0] and own_fit >= columns.fit(list(_flattened(longest[0]))):
        return None
    # What is said once for the whole list, such as its feed, fills gaps in the required columns.
    places, values = columns.positions(outer), list(outer.items())
    lacking = set(columns.required) - set(columns.positions(_flattened(longest[0])))
    shared = dict(values[places[name]] for name in lacking if name in places)
    return [shared | item if isinstance(item, dict) else item for item in longest]


def _is_one_value_a_line(text: IO[str]) -> bool:
    lines = [text.readline(16 * _BLOCK_CHARACTERS) for _ in range(5)]
    text.seek(0)
    if any(line.lstrip().startswith(("[", "window.")) or line.strip() == "{" for line in lines):
        return False
    whole = (value for _, value in _line_values(line for line in lines if line.startswith("{")))
    return sum(isinstance(value, dict) for value in whole) > 1


def _lines(text: IO[str], path: Path) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise NextpollError(f"{path} has a line of over 256 MB. Write one post a line.")
        yield line


def _line_values(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        position = 0
        while (position := _skip(_BETWEEN_VALUES, line, position)) < len(line):
            try:
                value, position = _DECODER.raw_decode(line, position)
            except (ValueError, RecursionError):
                value, position = ValueError("it is not valid JSON"), len(line)
            yield number, value


def document_values(text: IO[str], path: Path) -> Iterator[Any]:
    """Yield the items of a top-level array, or else the top-level values, without reading ahead."""
    buffer = text.read(_BLOCK_CHARACTERS)
    position, lines_before, ended = _skip(_PREAMBLE, buffer), 0, False
    while True:
        start = _skip(_BETWEEN_VALUES, buffer, position)
        try:
            value, position = _DECODER.raw_decode(buffer, start)
        except RecursionError:
            raise NextpollError(f"{path} is nested too deeply. Flatten it to a table.") from None
        except json.JSONDecodeError as error:
            if ended and start == len(buffer):
                return
            cut_short = error.pos > len(buffer) - 16 or error.msg.startswith("Unterminated")
            if ended or not cut_short:
                raise NextpollError(
                    f"{path}, line {lines_before + error.lineno}: not valid JSON "
                    f"({error.msg.removesuffix(' at')}). Correct it, or export the file again."
                ) from None
            if len(buffer) > MAX_VALUE_CHARACTERS:
                raise NextpollError(f"{path} has an object of over 1 GB. Split it.") from None
            more = text.read(max(_BLOCK_CHARACTERS, 3 * (len(buffer) - start)))
            lines_before += buffer.count("\n", 0, start)
            buffer, position, ended = buffer[start:] + more, 0, not more
        else:
            yield value


def _flattened(record: Record, prefix: str = "", depth: int = _NESTING) -> Record:
    flat: Record = {}
    for key, value in record.items():
        if not isinstance(value, dict):
            flat[prefix + key] = value
        elif len(value) == 1 and next(iter(value)).startswith("$"):  # MongoDB's {"$date": ...}.
            flat[prefix + key] = next(iter(value.values()))
        elif depth:
            flat.update(_flattened(value, f"{prefix}{key}.", depth - 1))
    return flat


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return storable("; ".join(item for item in value if isinstance(item, str)))
    return storable(value) if isinstance(value, str) else None
