"""The one reader of users' tables and lists. A file's content decides its format, not its name."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.reading.columns import PROBLEM, ROW, Columns, plain
from warehouse.reading.delimited import delimited_batches
from warehouse.reading.records import Reshape, is_json, record_batches
from warehouse.reading.sources import Warn, as_text, ignore, open_unpacked, start_of, whole_text
from warehouse.reading.typed import parquet_batches, workbook_batches

_TYPED_READERS = {
    b"PAR1": parquet_batches,
    b"PK\x03\x04": workbook_batches,
    b"\xd0\xcf\x11\xe0": workbook_batches,
}
_FENCE = r"^```\w*$"


class Item(NamedTuple):
    row: int
    text: str


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Collection[str] = (),
    *,
    headerless: bool = False,
    reshape: Reshape | None = None,
    warn: Warn = ignore,
) -> pl.DataFrame:
    """Read ``columns`` as text, with null for empty cells, and each ``row``'s number in the file.

    ``columns`` maps each name to its other usual names. With ``headerless``, a file that has no
    header is taken to have the columns in that order.
    """
    names = {column: [column, *others] for column, others in columns.items()}
    batches = read_batches(path, Columns(names, required, headerless), reshape=reshape, warn=warn)
    return _whole(batches, path, names)


def read_list(path: Path, names: Sequence[str] = (), warn: Warn = ignore) -> list[Item]:
    """Read one item a line, past blanks and ``# comments``, or a table's column of ``names``."""
    columns = Columns({"text": names or ["item"]}, ["text"], headerless=True)
    with open_unpacked(path) as file:
        text = None if start_of(file, 4) in _TYPED_READERS else as_text(file, path, None, warn)
        if text is not None:
            content = unicodedata.normalize("NFC", whole_text(text, path))
            text.seek(0)
            items = _listed(content)
            if items and plain(items[0].text) in map(plain, names) and items[0].text[0].isalpha():
                return items[1:]
            if not is_json(content[:4096]) and not _has_header(items, names):
                return items
        batches = _cleaned_batches(_raw_batches(file, text, path, columns, None), columns)
        table = _whole(batches, path, columns.names)
    return [Item(**row) for row in table.iter_rows(named=True)]


def read_batches(
    path: Path,
    columns: Columns,
    *,
    encoding: str | None = None,
    reshape: Reshape | None = None,
    warn: Warn = ignore,
) -> Iterator[pl.DataFrame]:
    """Read as ``read_table`` does, in bounded memory. ``problem`` says why a row is not trusted."""
    with open_unpacked(path) as file:
        text = None if start_of(file, 4) in _TYPED_READERS else as_text(file, path, encoding, warn)
        yield from _cleaned_batches(_raw_batches(file, text, path, columns, reshape), columns)


def _raw_batches(
    file: IO[bytes], text: IO[str] | None, path: Path, columns: Columns, reshape: Reshape | None
) -> Iterator[pl.DataFrame]:
    if text is None:
        return _TYPED_READERS[start_of(file, 4)](file, path, columns)
    start = text.read(4096)
    text.seek(0)
    if re.match(r"\s*<(!doctype|html|\?xml)", start, re.IGNORECASE):
        raise NextpollError(f"{path} is a web page or XML, not a table. Save the table as CSV.")
    if is_json(start):
        return record_batches(text, path, columns, reshape)
    return delimited_batches(text, path, columns)


def _cleaned_batches(batches: Iterator[pl.DataFrame], columns: Columns) -> Iterator[pl.DataFrame]:
    names = [PROBLEM, *columns.names]
    for batch in batches:
        present = [name for name in names if name in batch.columns]
        cleaned = batch.with_columns(_cleaned(batch[name]) for name in present)
        filled = pl.sum_horizontal(pl.col(present).is_not_null())
        fence = (filled == 1) & pl.coalesce(present).str.contains(_FENCE)
        yield cleaned.filter((filled > 0) & ~fence).select(
            pl.col(ROW).cast(pl.Int64),
            *(name if name in present else pl.lit(None, pl.String).alias(name) for name in names),
        )


def _cleaned(cells: pl.Series) -> pl.Series:
    if cells.str.contains(r"[^ -~]").any():
        cells = cells.str.replace_all(r"[\x00\ufeff]", "").str.replace_all(r"\r\n?", "\n")
        cells = cells.str.normalize("NFC")
    cells = cells.str.strip_chars()
    return cells.set(cells == "", None)


def _whole(batches: Iterator[pl.DataFrame], path: Path, names: Collection[str]) -> pl.DataFrame:
    schema = {ROW: pl.Int64, **dict.fromkeys([PROBLEM, *names], pl.String)}
    table = pl.concat([pl.DataFrame(schema=schema), *batches])
    for row, problem in table.select(ROW, PROBLEM).drop_nulls().head(1).iter_rows():
        raise NextpollError(f"{path}, row {row}: {problem}. Correct that row.")
    return table.drop(PROBLEM)


def _listed(content: str) -> list[Item]:
    items = []
    for row, line in enumerate(content.split("\n"), 1):
        # A spreadsheet pads a single column with separators, and quotes what holds one.
        text = re.sub("[\0\ufeff\u200b]", "", line).strip().rstrip(",;\t ")
        if re.fullmatch(r'"([^"]|"")*+"', text):
            text = text[1:-1].replace('""', '"').strip()
        if text and not re.match(rf"#(\s|#|$)|#\w+://|{_FENCE}", text):
            items.append(Item(row, text))
    return items


def _has_header(items: list[Item], names: Sequence[str]) -> bool:
    rows = (re.split(r"[,;\t|]", item.text) for item in items[:5])
    wanted = set(map(plain, names))
    return any(len(cells) > 1 and wanted & set(map(plain, cells)) for cells in rows)
