"""Reads workbooks and Parquet, whose typed cells become text as a CSV would have it."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from nextpoll.errors import NextpollError
from warehouse.pieces import PIECE_BYTES, open_parquet, parquet_pieces
from warehouse.reading.columns import HEADER_SEARCH_ROWS, ROW, Columns, empty_file

SPREADSHEET_DIGITS = 15


def workbook_batches(file: IO[bytes], path: Path, columns: Columns) -> Iterator[pl.DataFrame]:
    """Read every sheet that has the best header, and so pass over sheets of notes."""
    sheets = [sheet for sheet in _sheets(file, path) if sheet.height]
    if not sheets:
        raise empty_file(path)
    indexes = [columns.header_index(sheet.head(HEADER_SEARCH_ROWS).rows()) for sheet in sheets]
    headers = [sheet.row(index) for sheet, index in zip(sheets, indexes, strict=True)]
    best = max(headers, key=columns.fit)
    if columns.headerless and not columns.fit(best)[0]:
        filled = [cells for cells in sheets[0] if cells.null_count() < len(cells)]
        named = dict(zip(columns.names, filled, strict=False))
        columns.check(named, best, path)
        yield pl.DataFrame(named).with_row_index(ROW, 1)
        return
    columns.check(columns.positions(best), best, path)
    for sheet, index, header in zip(sheets, indexes, headers, strict=True):
        if columns.fit(header) == columns.fit(best):
            cells = {name: pl.nth(place) for name, place in columns.positions(header).items()}
            yield sheet.select(**cells).with_row_index(ROW, 1).slice(index + 1)


def _sheets(file: IO[bytes], path: Path) -> Iterator[pl.DataFrame]:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible != "visible":
                continue
            cells = sheet.to_polars()
            long = pl.all().str.contains(rf"^\d{{{SPREADSHEET_DIGITS + 1},}}$")
            if cells.height and any(cells.select(long.any()).row(0)):
                # Only number cells have a truth value, which tells them from digits typed as text.
                truths = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean")
                cells = pl.DataFrame(map(_shown_rounded, cells, truths.to_polars()))
            yield cells
    except fastexcel.FastExcelError:
        raise NextpollError(
            f"{path} is damaged, has a password or is not a workbook. Save it again as xlsx or CSV."
        ) from None


def _shown_rounded(cells: pl.Series, truths: pl.Series) -> pl.Series:
    """Give an exponent to numbers too long for a cell, as the spreadsheet does on screen."""
    numbers = cells.cast(pl.Float64, strict=False)
    places = (truths.is_not_null() & (numbers >= 10.0**SPREADSHEET_DIGITS)).arg_true()
    return cells.scatter(places, [f"{number:.14E}" for number in numbers.gather(places)])


def parquet_batches(file: IO[bytes], path: Path, columns: Columns) -> Iterator[pl.DataFrame]:
    import pyarrow

    try:
        parquet = open_parquet(file)
        header = parquet.schema_arrow.empty_table().flatten().column_names
        places = columns.positions(header)
        columns.check(places, header, path)
        sources = {name: header[place] for name, place in places.items()}
        next_row = 1
        for piece in parquet_pieces(parquet, sorted(set(sources.values())), PIECE_BYTES):
            frame = pl.DataFrame(piece.flatten())
            cells = {name: _as_text(frame[source]) for name, source in sources.items()}
            yield pl.DataFrame(cells).with_row_index(ROW, next_row)
            next_row += frame.height
    except (pyarrow.ArrowException, OSError, pl.exceptions.PolarsError):
        raise NextpollError(f"{path} is damaged or cut short. Copy it again.") from None


def _as_text(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(cells.dtype, pl.List):
        return cells.cast(pl.List(pl.String)).list.join("; ")
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
