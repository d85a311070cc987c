"""Cuts tables into pieces by their bytes, so that memory does not follow the size of texts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

# What the text of one piece may take. Working on a piece takes many times that.
PIECE_BYTES = 2**23
_BYTES_BESIDE_TEXT = 128
_PIECE_ROWS = 250_000
_ROWS_AT_A_TIME = 256


def row_pieces(rows: Iterable[Sequence[Any]]) -> Iterator[list[tuple[Any, ...]]]:
    """Yield all rows, in lists with about ``PIECE_BYTES`` of text."""
    piece, size = [], 0
    for row in rows:
        piece.append(tuple(row))
        size += sum([len(cell) for cell in row if type(cell) is str], _BYTES_BESIDE_TEXT)
        if size >= PIECE_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def open_parquet(file: IO[bytes]) -> Any:
    """Return a pyarrow ``ParquetFile`` that reads a page at a time, not a whole row group."""
    from pyarrow.parquet import ParquetFile

    return ParquetFile(file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)


def parquet_pieces(parquet: Any, columns: list[str], most_bytes: int) -> Iterator[Any]:
    """Yield all rows as pyarrow tables of about ``most_bytes``.

    The sizes in a file's footer cannot be the guide: they count a repeated text only once.
    """
    from pyarrow import Table

    batches, size = [], 0
    for batch in parquet.iter_batches(_ROWS_AT_A_TIME, columns=columns, use_threads=False):
        batches.append(batch)
        size += batch.get_total_buffer_size()
        if size >= most_bytes or len(batches) * _ROWS_AT_A_TIME >= _PIECE_ROWS:
            yield Table.from_batches(batches).combine_chunks()
            batches, size = [], 0
    if batches:
        yield Table.from_batches(batches).combine_chunks()


def release_memory() -> None:
    """Hand back what pyarrow has freed. It keeps that for itself, where Polars cannot use it."""
    from pyarrow import default_memory_pool

    default_memory_pool().release_unused()
