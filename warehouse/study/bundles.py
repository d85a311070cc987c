"""Reads a bundle, which may come from a stranger.

Only members of fixed names are read, as JSON and CSV, and nothing is unpacked. A policy is only
ever a name. The bundle's results are compared with those that are computed here, and never stored.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from nextpoll.errors import NextpollError
from nextpoll.scheduling.plan import to_records
from nextpoll.scheduling.registry import FORECAST
from nextpoll.study.draws import ORDERS
from nextpoll.study.options import StudyOptions
from nextpoll.study.record import StudyRecord
from nextpoll.times import DAY
from warehouse.derived import Derived
from warehouse.exporter import WRITERS
from warehouse.reading.archives import names_in
from warehouse.study.results import exported_table
from warehouse.study.shelf import Shelf

FORMAT = 1
MANIFEST = "nextpoll-study.json"
POSTS = "posts.csv"
TEXT = "text.jsonl"
TEXT_MODELS = " with text"

_MOST_BYTES = {MANIFEST: 2**27, POSTS: 2**32, TEXT: 2**36}
_MOST_POSTS = 100_000_000
_MOST_FEED_DAYS = 200_000_000
_LONGEST_LINE = 2**26
# Real bundles unpack to about four times their size.
_MOST_PACKING, _ANY_PACKING_BYTES = 100, 2**26
_PIECE_BYTES = 2**21
_YEAR_10000 = 253_402_300_800
_TIMES = ["published_at", "first_seen_at", "time"]
# Those are a bundle's input, or follow from it at once.
_NO_RESULTS = ("snapshot", "validation", "feed_features")
# Qualities are relative to the best strategy, which may be one with text.
_RELATIVE = ("feeds_quality", "elements_quality")

_Word = Annotated[str, Field(pattern=r"^[\w .+-]{0,80}$")]
_Places = Annotated[list[NonNegativeInt], Field(min_length=len(ORDERS), max_length=len(ORDERS))]


class _Tuning(BaseModel):
    format: _Word
    price: Annotated[FiniteFloat, Field(ge=1e-6, le=1e12)]
    constants: list[FiniteFloat]


class _Manifest(BaseModel):
    options: dict[str, Any]
    policies: Annotated[dict[_Word, _Word], Field(max_length=100)]
    sweeps_all_feeds: bool
    is_sample: bool
    code: _Word
    cannot_repeat: Annotated[list[_Word], Field(max_length=20)]
    tuning: _Tuning | None
    feeds: Annotated[list[Annotated[str, Field(max_length=10_000)]], Field(min_length=1)]
    places: list[_Places]


def is_bundle(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # Reading from a pipe would use it up.
            with path.open("rb") as file:
                # By its first member, so that one that is cut short is still known for a bundle.
                if (start := file.read(100)).startswith(b"PK") and MANIFEST.encode() in start:
                    return True
            return MANIFEST in names_in(path)
    return False


def results_as_csv(
    shelf: Shelf, study: StudyRecord, key: bytes | None = None
) -> Iterator[tuple[str, bytes]]:
    for name in shelf.table_names(study):
        if name not in _NO_RESULTS:
            WRITERS["csv"](iter([exported_table(shelf, study, name, key)]), content := io.BytesIO())
            yield f"tables/{name}.csv", content.getvalue()


class Bundle:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._member(MANIFEST) as file:
            values = json.loads(file.read())
            if values["format"] > FORMAT:
                raise NextpollError(f"A newer nextpoll wrote {path}. Upgrade nextpoll.")
            self._manifest = manifest = _Manifest.model_validate(values)
            places = dict(zip(manifest.feeds, manifest.places, strict=True))
            _require(len(places) == len(manifest.feeds), "a feed occurs twice")
            if unknown := manifest.options.keys() - StudyOptions.model_fields.keys():
                raise NextpollError(
                    f"{path} has the setting {min(unknown)[:40]!r}, which this nextpoll lacks. "
                    "Upgrade nextpoll."
                )
            options = StudyOptions(**manifest.options)
        self.facts = {"draws": {"seed": options.seed, "places": places}}
        self.study = StudyRecord(
            "",
            0,
            options=options.model_dump(),
            **manifest.model_dump(include={"policies", "sweeps_all_feeds", "is_sample", "code"}),
        )

    @contextmanager
    def _member(self, name: str) -> Iterator[IO[bytes]]:
        """Open a member within the limits, and blame the bundle for whatever is wrong with it."""
        try:
            with zipfile.ZipFile(self._path) as archive:
                _require(name in archive.namelist(), "it is missing")
                info, most = archive.getinfo(name), _MOST_BYTES.get(name, _MOST_BYTES[POSTS])
                packed = self._path.stat().st_size
                most = min(most, _ANY_PACKING_BYTES + _MOST_PACKING * packed)
                # A member is never read past the size that it states.
                _require(info.file_size <= most, f"it unpacks to more than {most:,} bytes")
                _require(info.compress_type <= zipfile.ZIP_DEFLATED, "it is packed unusually")
                with archive.open(info) as file:
                    yield file
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise self._damaged(name, f"{place[:60]!r} is not valid") from None
        except _RefusedError as error:
            raise self._damaged(name, str(error)) from None
        except (
            *(OSError, EOFError, ValueError, TypeError, KeyError, RuntimeError),
            *(zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError),
        ):
            raise self._damaged(name, "it is damaged or cut short") from None

    def _damaged(self, name: str, cause: str) -> NextpollError:
        return NextpollError(
            f"Cannot use {name} of the bundle {self._path}: {cause}. Ask its author for a new copy."
        )

    def _has(self, name: str) -> bool:
        with zipfile.ZipFile(self._path) as archive:
            return name in archive.namelist()

    def posts(self) -> Iterator[pl.DataFrame]:
        """Yield the snapshot in pieces."""
        table = self._times()
        if not self._has(TEXT):
            pieces = table.with_columns(text=pl.lit(None, pl.String))
            yield from pieces.iter_slices(_PIECE_BYTES // 16)
            return
        with self._member(TEXT) as file:
            texts, size, start = [], 0, 0
            for line in islice(iter(lambda: file.readline(_LONGEST_LINE), b""), len(table)):
                texts.append(json.loads(line))
                size += len(line) + 16
                if size > _PIECE_BYTES or start + len(texts) == len(table):
                    text = pl.Series("text", texts, pl.String)
                    yield table.slice(start, len(texts)).with_columns(text)
                    texts, size, start = [], 0, start + len(texts)
            _require(start == len(table) and not file.read(1), "its lines do not match the posts")

    def _times(self) -> pl.DataFrame:
        feeds, parts = pl.Series(self._manifest.feeds, dtype=pl.String), []
        with self._member(POSTS) as file:
            names = file.readline(200).decode().strip().split(",")
            expected = ["feed", *_TIMES]
            _require(names in (expected, [*expected, "visible_at"]), "it has other columns")
            schema, count = dict.fromkeys(names, pl.Int64), 0
            while lines := file.read(8 * _PIECE_BYTES) + file.readline(200):
                parts.append(pl.read_csv(lines, has_header=False, schema=schema))
                count += len(parts[-1])
                _require(count <= _MOST_POSTS, f"it has over {_MOST_POSTS:,} posts")
            table = pl.concat(parts)
            feed, time = pl.col("feed"), pl.col("time")
            is_sound = pl.all_horizontal(
                feed.is_between(0, len(feeds) - 1),
                feed.diff().fill_null(0) >= 0,
                pl.col("first_seen_at", "time").is_between(-_YEAR_10000, _YEAR_10000),
                pl.col(names[1:]).fill_null(0).is_between(-(2**53), 2**53),
            )
            _require(table.select(is_sound.fill_null(False).all()).item(), "a row is not valid")
            times = [time, pl.coalesce(names[-1], time)]
            span = pl.max_horizontal(times).max() - pl.min_horizontal(times).min()
            days = table.group_by("feed").agg(days=span / DAY)["days"].sum()
            _require(days <= _MOST_FEED_DAYS, f"its feeds span over {_MOST_FEED_DAYS:,} days")
        return table.with_columns(
            feed_id=feeds.gather(table["feed"]), post_id=pl.int_range(pl.len()).cast(pl.String)
        )

    def tuning(self, snapshot: str) -> Derived | None:
        """Return the tuned constants, if there are any and they fit this version's forecast."""
        tuned = self._manifest.tuning
        layout = (FORECAST.format, len(FORECAST.constants))
        if not tuned or (tuned.format, len(tuned.constants)) != layout:
            return None
        record = {**to_records([FORECAST])[0], **tuned.model_dump()}
        table = pl.DataFrame({"policy": FORECAST.name, "priced": True, "price": tuned.price})
        origin = {"snapshot": snapshot, "settings": {"seed": self.study.options["seed"]}}
        return Derived(table, origin, {"policies": [record]})

    def checked_against(self, shelf: Shelf, study: StudyRecord) -> list[str]:
        """Compare the bundle's results with those of its repetition, and say how they compare."""
        lacking, differing = self._manifest.cannot_repeat, []
        results = dict(results_as_csv(shelf, study))
        for name, content in results.items():
            theirs = b""
            if self._has(name):
                with self._member(name) as file:
                    theirs = file.read(4 * len(content) + 2**20)  # A longer one differs anyway.
            if theirs != content and not _are_alike(theirs, content, bool(lacking)):
                differing.append(Path(name).stem)
        notes = [f"All {len(results)} tables of results equal the bundle's."]
        if differing:
            notes = [f"These tables DIFFER from the bundle's: {', '.join(differing)}."]
            if (self.study.code, self.study.policies) != (study.code, study.policies):
                notes.append("The bundle was made with other code, libraries or policies.")
        if lacking:
            notes.append(
                f"It holds no text, so these classifiers were not repeated: {', '.join(lacking)}."
            )
        return notes


class _RefusedError(Exception):
    pass


def _require(holds: bool, cause: str) -> None:
    if not holds:
        raise _RefusedError(cause)


def _are_alike(theirs: bytes, ours: bytes, lacks_text: bool) -> bool:
    """Compare two tables, but for the last digits, in which processors differ."""
    if theirs.partition(b"\n")[0] != ours.partition(b"\n")[0]:
        return False
    own = pl.read_csv(ours, infer_schema_length=None)
    try:
        other = pl.read_csv(theirs, schema=own.schema)
    except pl.exceptions.PolarsError:
        return False
    if lacks_text and (models := {"model", "strategy"} & set(own.columns)):
        other = other.filter(~pl.col(models.pop()).str.ends_with(TEXT_MODELS))
        own, other = (table.drop(_RELATIVE, strict=False) for table in (own, other))
    return own.shape == other.shape and all(
        np.allclose(mine.to_numpy(), others.to_numpy(), rtol=1e-6, equal_nan=True)
        if mine.dtype.is_float()
        else mine.equals(others)
        for mine, others in zip(own, other, strict=True)
    )
