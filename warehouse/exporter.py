"""Writes any table of ``warehouse.exports``, a batch at a time."""

import gzip
import hmac
import os
import secrets
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, cast

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME
from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.formula_escaping import defused
from warehouse.json_lines import json_lines
from warehouse.pieces import row_pieces
from warehouse.posts import with_lists
from warehouse.scratch import remove_abandoned_drafts, whole_file

PSEUDONYM = "p[0-9a-f]{24}"

_ROWS_AT_A_TIME = 2000
_ISO = "%Y-%m-%dT%H:%M:%SZ"


def export_batches(
    connection: Connection,
    export: Export,
    name: str,
    pseudonym_key: bytes | None = None,
    feed_ids: Collection[str] | None = None,
) -> Iterator[pl.DataFrame]:
    """Read a table as frames. There is at least one, so that an empty table has its columns.

    With ``feed_ids``, only the rows about those feeds are read.
    """
    known = sorted(export.names(connection))
    # A new workspace has nothing under the default name yet, and that is no typing mistake.
    if name not in known and (known or name != DEFAULT_NAME):
        remedy = f"Choose --name from {', '.join(known)}" if known else "There is none yet"
        raise NextpollError(f"No {export.subject} is named {name!r}. {remedy}.")
    rows = export.rows(connection, name) if name in known else ()
    if isinstance(rows, sa.Executable):
        rows = connection.execute(rows, execution_options={"yield_per": _ROWS_AT_A_TIME})
    if feed_ids is not None:
        place = export.columns.index("feed_id")
        rows = (row for row in rows if row[place] in feed_ids)
    return _frames(rows, export, pseudonym_key)


def _frames(
    rows: Iterable[Sequence[object]], export: Export, key: bytes | None
) -> Iterator[pl.DataFrame]:
    times = [name for name in export.columns if name.endswith("_at")]
    schema = {
        name: int if name in times else export.types.get(name, str) for name in export.columns
    }
    batches = row_pieces(rows)
    for batch in chain([next(batches, [])], batches):
        frame = pl.DataFrame(batch, schema=schema, orient="row").with_columns(
            (pl.col(name) * 1000).cast(pl.Datetime("ms", "UTC")) for name in times
        )
        frame = with_lists(frame, export.lists)
        if key is not None:
            frame = frame.with_columns(pseudonyms(frame[name], key) for name in export.personal)
        yield frame


def pseudonyms(values: pl.Series, key: bytes) -> pl.Series:
    if values.dtype.is_nested():
        return values.clear(len(values))
    # The letter keeps a spreadsheet from reading a pseudonym as a number.
    hashed = {
        value: f"p{hmac.digest(key, value.encode(), 'sha256').hex()[:24]}"
        for value in values.drop_nulls().unique()
    }
    return values.replace(hashed)


def pseudonym_key(home: Path) -> bytes:
    """Return the key for pseudonyms. It is kept, so that tables exported apart can be joined."""
    if given := os.environ.get("NEXTPOLL_PSEUDONYM_KEY"):
        return os.fsencode(given)
    path = home / "pseudonym.key"
    with FileLock(f"{path}.lock"):
        path.touch(mode=0o600)
        if not path.read_bytes():
            path.write_text(secrets.token_hex(32))
        return path.read_bytes().strip()


def _write_csv(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for number, frame in enumerate(frames):
        lists = [name for name, kind in frame.schema.items() if kind.is_nested()]
        safe = frame.with_columns(defused(pl.col(pl.String)), *map(_as_json, lists))
        file.write(safe.write_csv(include_header=number == 0, datetime_format=_ISO).encode())


def _as_json(name: str) -> pl.Expr:
    """Write a list as JSON, and an empty one as an empty cell."""
    wrapped = pl.struct(x=name).struct.json_encode()
    text = wrapped.str.strip_prefix('{"x":').str.strip_suffix("}")
    return pl.when(pl.col(name).list.len() > 0).then(text).alias(name)


def _write_jsonl(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for frame in frames:
        lines = json_lines(frame.with_columns(pl.col(pl.Datetime).dt.strftime(_ISO)))
        file.write(lines.encode())


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(frames).to_arrow()
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(frame.to_arrow())


WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], IO[bytes]], None]] = {
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "parquet": _write_parquet,
}


def format_of(path: Path | None) -> str:
    """Return the format that a file's name asks for, or CSV if it asks for none."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:] if path else ""
    if suffix in ("xlsx", "xls", "tsv", "json"):
        raise NextpollError(
            f"Cannot write .{suffix} files. End the name in .csv, .jsonl or .parquet."
        )
    return {"ndjson": "jsonl", "jsonl": "jsonl", "parquet": "parquet"}.get(suffix, "csv")


def write_output(path: Path | None, content: bytes) -> None:
    """Write to a file as ``output_file`` does, or without a path, to standard output."""
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        with output_file(path) as file:
            file.write(content)


@contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that appears whole or not at all, gzipped if its name says so."""
    try:
        with ExitStack() as stack:
            if path.exists() and not path.is_file():  # A pipe or a device.
                file: IO[bytes] = stack.enter_context(path.open("wb"))
            else:
                target = path.resolve()
                remove_abandoned_drafts(target)
                file = stack.enter_context(whole_file(target))
            if path.suffix.lower() == ".gz":
                packed = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
                file = cast(IO[bytes], packed)
            yield file
    except OSError as error:
        raise NextpollError(
            f"Cannot write {path}: {error.strerror}. Choose another file."
        ) from None
