"""Reads and checks a whole post file before anything is stored, in bounded memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.ids import LONGEST_ID_BYTES
from warehouse.imports import ids
from warehouse.imports.names import post_columns
from warehouse.imports.options import ImportOptions
from warehouse.imports.platforms import parts_of, platform_records, x
from warehouse.imports.platforms.fields import NOT_PUBLIC
from warehouse.imports.times import TimeReader
from warehouse.posts import TEXT_COLUMNS
from warehouse.reading import read_batches
from warehouse.reading.sources import Warn, ignore
from warehouse.scratch import scratch_folder

POST_COLUMNS = ("feed_id", "post_id", "published_at", "first_seen_at", "visible_at", *TEXT_COLUMNS)

_PROBLEM, _POST_ID = pl.col("problem"), pl.col("post_id")
_KEY = ("feed_id", "post_id")
_USUAL_REMEDY = (
    "Correct the file, or describe it with --date-format, --time-column, --feed-column or --feed."
)
_REMEDIES = {
    NOT_PUBLIC: "Only public posts are imported; name a file that has some.",
    x.AN_ACCOUNT: "Name a file of posts.",
}


@dataclass(frozen=True)
class StagedFile:
    """A file's rows in temporary parts. ``repeats`` amends those whose id came up before."""

    path: Path
    parts: list[Path]
    repeats: pl.DataFrame
    row_count: int
    feeds: pl.DataFrame  # Each ``feed_id`` that has a post, with its ``platform``.

    def _rows(self) -> Iterator[pl.DataFrame]:
        for part in self.parts:
            rows = _load(part)
            if self.repeats.height:
                rows = rows.update(self.repeats, on="place", maintain_order="left")
            yield rows

    def posts(self) -> Iterator[pl.DataFrame]:
        for rows in self._rows():
            yield rows.filter(_PROBLEM.is_null()).select(*POST_COLUMNS, "platform")

    def skipped(self) -> Iterator[pl.DataFrame]:
        for rows in self._rows():
            yield rows.filter(_PROBLEM.is_not_null()).select("row", "value", reason=_PROBLEM)


@contextmanager
def staged(
    path: Path, options: ImportOptions, warn: Warn, say: Warn = ignore
) -> Iterator[StagedFile]:
    with scratch_folder("import") as folder:
        written: list[Path] = []
        times = TimeReader(
            path, options, lambda: (_written_times(_load(part)) for part in written), warn
        )
        count = 0
        for batch in _batches(path, options, warn, say):
            written.append(Path(folder, f"{len(written)}.written"))
            _save(batch.with_row_index("place", count), written[-1])
            count += batch.height
        if not count:
            raise NextpollError(f"{path} has no rows of posts. Check that it was saved in full.")
        parts = [part.with_suffix(".read") for part in written]
        for source, part in zip(written, parts, strict=True):
            rows = _with_ids(_load(source), path, options, warn)
            _save(_with_verdicts(rows, times), part)
        for source in written:
            source.unlink()
        file = StagedFile(path, parts, _repeats(parts), count, _feeds(parts))
        _report_skipped(file, warn)
        if alike := ids.look_alikes(file.feeds["feed_id"]):
            warn(
                f"{path}: the feeds {' and '.join(map(repr, alike[0][:3]))} are kept apart, as are "
                "any others that differ only in case or punctuation. If they are one, spell it so."
            )
        yield file


def _batches(path: Path, options: ImportOptions, warn: Warn, say: Warn) -> Iterator[pl.DataFrame]:
    """Read a file, or the parts of a download as one, with their rows numbered through."""
    last_row, parts = 0, parts_of(path)
    for part in parts:
        if parts != [path]:
            say(f"Reading {os.path.relpath(part, path.parent)}")
        taken: dict[str, str] = {}
        columns, before = post_columns(options, say, taken), last_row
        with platform_records(part, options.chosen_columns(), warn) as reshape:
            for batch in read_batches(
                part, columns, encoding=options.encoding, reshape=reshape, warn=warn
            ):
                if "twarc" in taken:
                    batch = batch.with_columns(x.twarc_text(pl.col("text")))
                if "followers" in taken and taken.get("text", "description") == "description":
                    batch = batch.with_columns(problem=pl.lit(x.AN_ACCOUNT))
                last_row = before + batch["row"][-1] if batch.height else last_row
                yield batch.drop("twarc", "followers").with_columns(pl.col("row") + before)


def _save(rows: pl.DataFrame, part: Path) -> None:
    # Most text columns are empty, and only the null type takes no room.
    empty = [cells.name for cells in rows.select(pl.col(pl.String)) if not cells.count()]
    content = rows.with_columns(pl.lit(None).alias(name) for name in empty).write_ipc(None)
    part.write_bytes(content.getbuffer())  # Polars would not say why it failed to write.


def _load(part: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_ipc(part, columns=columns).cast({pl.Null: pl.String})


def _filled(name: str) -> pl.Expr:
    return pl.when(~pl.col(name).is_in(ids.NOTHING)).then(name)


def _written_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Put each time together, since date, clock and zone may each have a column."""
    date, clock = _filled("published_at"), pl.col("clock")
    apart = clock.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(r"\d:\d| 00:00:00$")
    # A workbook gives a date a clock of midnight, and a clock a date in 1899.
    in_workbook = clock.str.starts_with("1899-12-3") & date.str.ends_with(" 00:00:00")
    value = (
        pl.when(apart)
        .then(date + " " + clock)
        .when(in_workbook)
        .then(date.str.head(10) + clock.str.slice(10))
        .otherwise(date)
    )
    return rows.select("row", value=value, zone=_filled("zone"))


def _with_ids(rows: pl.DataFrame, path: Path, options: ImportOptions, warn: Warn) -> pl.DataFrame:
    feed = pl.lit(options.feed) if options.feed else pl.coalesce("feed_id", "other_feed_id")
    written = rows.select(*map(_filled, ("post_id", "reply_to", "repost_of")), feed_id=feed)
    rows = rows.with_columns(map(ids.repaired, written))
    ids.refuse_rounded(rows.filter(_PROBLEM.is_null()), path)
    for name in ("reply_to", "repost_of"):
        rounded = ids.is_rounded(pl.col(name))
        if rows.select(rounded.any()).item():
            warn(f"{path}: ids in {name} were rounded by a spreadsheet, and are left out.")
            rows = rows.with_columns(pl.when(~rounded).then(name))
    return rows


def _with_verdicts(rows: pl.DataFrame, times: TimeReader) -> pl.DataFrame:
    """Give the rows times in seconds, ids, and the ``problem`` of each that is to be skipped."""
    written = _written_times(rows).with_columns(
        pl.when(rows["problem"].is_null()).then("value").alias("value")
    )
    seen = written.with_columns(value=rows["first_seen_at"], zone=pl.lit("Z"))
    shown = written.with_columns(value=rows.select(_filled("visible_at")).to_series())
    rows = rows.with_columns(
        written["value"],
        published_at=times.seconds(written),
        first_seen_at=times.seconds(seen),
        visible_at=times.seconds(shown),
        has_visible_at=shown["value"].is_not_null(),
    ).with_columns(derived=_POST_ID.is_null())
    if rows["derived"].any():
        rows = rows.with_columns(_POST_ID.fill_null(ids.derived_ids(rows)))
    undated = pl.col("published_at").is_null()
    problems = {
        "it names no feed": pl.col("feed_id").is_null(),
        "its time cannot be read": undated & pl.col("value").is_not_null(),
        "its visible_at cannot be read": pl.col("has_visible_at") & pl.col("visible_at").is_null(),
        "it has no time": undated & pl.col("first_seen_at").is_null(),
        "its id is too long": pl.max_horizontal(pl.col(_KEY).str.len_bytes()) > LONGEST_ID_BYTES,
    }
    problem = pl.coalesce(_PROBLEM, *(pl.when(t).then(pl.lit(why)) for why, t in problems.items()))
    value = pl.when(problem.is_not_null()).then(pl.col("value").str.head(100))
    return rows.select(
        "place", "row", "derived", *POST_COLUMNS, "platform", problem=problem, value=value
    )


def _feeds(parts: list[Path]) -> pl.DataFrame:
    named = (_load(part, ["problem", "feed_id", "platform"]) for part in parts)
    usable = (rows.filter(_PROBLEM.is_null()).drop("problem") for rows in named)
    firsts = pl.concat(rows.unique("feed_id", keep="first") for rows in usable)
    return firsts.unique("feed_id", keep="first")


def _repeats(parts: list[Path]) -> pl.DataFrame:
    """Skip rows that repeat a file's own id, and number the posts that repeat a derived one."""
    fingerprint = pl.struct(_KEY).hash()
    columns = ["place", "problem", "derived", "published_at", *_KEY]

    def posts() -> Iterator[pl.DataFrame]:
        return (_load(part, columns).filter(_PROBLEM.is_null()) for part in parts)

    # Eight bytes a row find the few rows that are worth comparing in full.
    prints = np.concatenate([rows.select(fingerprint).to_series().to_numpy() for rows in posts()])
    prints.sort()
    twice = pl.Series(prints[1:][prints[1:] == prints[:-1]]).implode()
    suspects = pl.concat(rows.filter(fingerprint.is_in(twice)) for rows in posts())
    time, derived = pl.col("published_at"), pl.col("derived")
    reason = (
        pl.when(time.eq_missing(pl.col("first_time")))
        .then(pl.lit("it repeats an earlier row's id and time"))
        .otherwise(pl.lit("an earlier row has its id with another time; see --id-column"))
    )
    return (
        suspects.with_columns(
            number=pl.int_range(1, pl.len() + 1).over(_KEY), first_time=time.first().over(_KEY)
        )
        .filter(pl.col("number") > 1)
        .select(
            "place",
            post_id=pl.when(derived).then(pl.format("{}.{}", _POST_ID, "number")),
            problem=pl.when(~derived).then(reason),
            value=pl.when(~derived).then(_POST_ID),
        )
    )


def _report_skipped(file: StagedFile, warn: Warn) -> None:
    first = pl.col("row", "value").first()
    counts = pl.concat(
        rows.group_by("reason", maintain_order=True).agg(pl.len(), first) for rows in file.skipped()
    )
    counts = counts.group_by("reason", maintain_order=True).agg(pl.col("len").sum(), first)
    for reason, count, row, value in counts.iter_rows():
        example = f"row {row}" + (f" ({value!r})" if value else "")
        if counts["len"].sum() == file.row_count:
            remedy = _REMEDIES.get(reason, _USUAL_REMEDY)
            raise NextpollError(f"{file.path} has no usable row. For {example}, {reason}. {remedy}")
        others = f" and {count - 1:,} more like it" if count > 1 else ""
        warn(f"{file.path}: skipped {example}{others}: {reason}.")
