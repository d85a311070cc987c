"""Turns a column of written times into epoch seconds, and refuses to guess."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import polars as pl

from nextpoll.dates.calendars import Calendar
from nextpoll.dates.written import WrittenDate, read_date, read_time
from nextpoll.dates.zones import Zone, find_zone, meanings_of
from nextpoll.errors import NextpollError
from nextpoll.times import DAY, HOUR, MINUTE
from warehouse.imports.options import ImportOptions
from warehouse.reading.sources import Warn

LATEST_SECONDS = 253_402_300_799  # The end of the year 9999.
_EXCEL_EPOCH_DAYS = 25_569
_NAMED_FORMATS = ("day-first", "month-first", "epoch", "excel")
_ISO_PATTERNS = [
    "%Y-%m-%dT%H:%M:%SZ",
    *(f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("%#z", "")),
]
_RESPELLINGS = {
    r"\s+": " ",
    r"^(\d{8})[T_ ]?(\d\d)(\d\d)": "${1} ${2}:${3}:",
}
# The usual shapes, for which Polars is a hundred times quicker than ``read_time``.
_CLOCK = (
    r"^(?P<before>.*?\D)(?P<hour>[0-2]?[0-9]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9]|60)?(?:[.,][0-9]+)?)? ?(?i:(?P<half>[ap])\.? ?m\b\.?)? ?"
    r"(?P<zone>(?:UTC|GMT)? ?[+-][0-9:]{1,5}|[A-Z]\w+/[\w/-]+|[Zz]|[A-Z]{3,5})?(?P<after> \d{4})?$"
)
_PLAIN_DATE = r"^[ -~]*[0-9],?( at| -)?[ T:]$"
# A later year is more likely one of the Buddhist calendar.
_YEAR_2500 = 16_725_225_600
_READINGS = {"day_first": pl.Int64, "month_first": pl.Int64, "remark": pl.String}

_VALUE, _WALL, _ZONE = pl.col("value"), pl.col("wall"), pl.col("zone")
_DAY_FIRST, _MONTH_FIRST = pl.col("day_first"), pl.col("month_first")


class TimeReader:
    """Reads one file's times, given as frames of ``row``, ``value`` and ``zone``.

    ``whole_file`` gives all of them again, and is asked only to settle the order of day and month.
    """

    def __init__(
        self,
        path: Path,
        options: ImportOptions,
        whole_file: Callable[[], Iterable[pl.DataFrame]],
        warn: Warn,
    ) -> None:
        self._path, self._whole_file, self._warn = path, whole_file, cache(warn)
        self._home = _home_zone(options.timezone)
        self._format = _checked_format(options.date_format)
        self._order = _order_in(self._format)
        self._repeated_hour = (options.repeated_hour or "").lower()
        if self._repeated_hour not in ("", "first", "second"):
            raise NextpollError("--repeated-hour is either 'first' or 'second'.")

    def seconds(self, times: pl.DataFrame) -> pl.Series:
        """Read the times as epoch seconds, with null where a value is missing or is no time."""
        read = times.with_columns(wall=pl.lit(None, pl.Int64))
        for step in self._steps():
            unread = read.with_row_index().filter(_WALL.is_null() & _VALUE.is_not_null())
            if unread.is_empty():
                break
            found = step(unread).filter(_WALL.is_between(-DAY, LATEST_SECONDS))
            if found.height == read.height:
                read = found.select(read.columns)
            elif found.height:
                read = read.with_columns(
                    read[name].scatter(found["index"], found[name]) for name in ("wall", "zone")
                )
        self._refuse(
            read.filter(_WALL.is_null()).filter(_VALUE.str.contains(r"^[34]\d{4}([.,]\d+)?$")),
            "may be a spreadsheet's day number. If so, add --date-format excel; "
            "if it counts seconds, --date-format epoch.",
        )
        return self._in_utc(read)

    def _steps(self) -> Iterable[Callable[[pl.DataFrame], pl.DataFrame]]:
        """List the readers, which fill in ``zone`` and ``wall``: the clock, read as if in UTC."""
        if self._format == "epoch":
            yield lambda times: _as_epoch(times, 0)
        elif self._format == "excel":
            days = _VALUE.str.replace(",", ".").cast(pl.Float64, strict=False) - _EXCEL_EPOCH_DAYS
            wall = (days * DAY).round().cast(pl.Int64, strict=False)
            yield lambda times: times.with_columns(wall=wall)
        # Polars would pass over the zone that %Z stands for.
        elif "%" in self._format and "%Z" not in self._format:
            yield lambda times: _by_pattern(times, self._format)
        for pattern in _ISO_PATTERNS:
            yield lambda times, pattern=pattern: _by_iso_pattern(times, pattern)  # type: ignore[misc]
        yield lambda times: _as_epoch(times, 9)
        yield self._by_parts

    def _by_parts(self, times: pl.DataFrame) -> pl.DataFrame:
        parts = _parts(times)
        for remark in parts.filter(_DAY_FIRST.is_not_null())["remark"].drop_nulls().unique().sort():
            self._warn(f"{self._path}: {remark}.")
        differing = parts.filter(_DAY_FIRST.ne_missing(_MONTH_FIRST))
        if differing.is_empty():
            return parts.with_columns(wall=_DAY_FIRST * DAY + pl.col("clock"))
        self._order = self._order or self._settled_order(differing)
        self._refuse(
            differing.filter(pl.col(self._order).is_null()),
            f"is no date with the {self._order.replace('_', ' ')}, as --date-format or other rows "
            "have it. Write all dates in one order, best as YYYY-MM-DD.",
        )
        return parts.with_columns(wall=pl.col(self._order) * DAY + pl.col("clock"))

    def _settled_order(self, differing: pl.DataFrame) -> str:
        """Find the file's order of day and month. A single date such as 25/4/2024 settles it."""
        for times in self._whole_file():
            telling = _parts(times).filter(_DAY_FIRST.is_null() != _MONTH_FIRST.is_null())
            if telling.height:
                order = "month_first" if telling["day_first"][0] is None else "day_first"
                self._warn(
                    f"{self._path}: all dates are read with the {order.replace('_', ' ')}, because "
                    f"of {telling['value'][0]!r}. If the file mixes both orders, write its dates "
                    "as YYYY-MM-DD."
                )
                return order
        raise self._error(
            differing,
            "is ambiguous: the day or the month may come first. Add --date-format day-first or "
            "--date-format month-first, and --timezone if the times are not UTC.",
        )

    def _in_utc(self, read: pl.DataFrame) -> pl.Series:
        seconds = pl.lit(None, pl.Int64)
        dated = read.filter(_WALL.is_not_null())
        for text in dated["zone"].unique(maintain_order=True):
            here = _ZONE.eq_missing(pl.lit(text, pl.String))
            zone = self._zone(text, dated, here)
            if isinstance(zone, int):
                seconds = pl.when(here).then(_WALL - zone).otherwise(seconds)
                continue
            first, second = (_localised(zone, which) for which in ("earliest", "latest"))
            if not self._repeated_hour:
                self._refuse(
                    dated.filter(here & (first != second)),
                    f"is ambiguous: clocks in {zone} showed it twice that night. "
                    "Add --repeated-hour first or --repeated-hour second.",
                )
            chosen = second if self._repeated_hour == "second" else first
            seconds = pl.when(here).then(chosen).otherwise(seconds)
        plausible = pl.when(pl.col("seconds").is_between(0, LATEST_SECONDS)).then("seconds")
        return read.with_columns(seconds=seconds).select(plausible).to_series()

    def _zone(self, text: str | None, dated: pl.DataFrame, here: pl.Expr) -> Zone:
        if text is None:
            if self._home is None:
                self._warn(f"{self._path}: times without a zone were read as UTC; see --timezone.")
            return self._home or 0
        zone = find_zone(text, self._home)
        if zone is None and self._home is not None:
            self._warn(f"{self._path}: the zone {text!r} was taken for that of --timezone.")
            return self._home
        if zone is None:
            raise self._error(
                dated.filter(here),
                f"is in the unknown or ambiguous zone {text!r}. "
                "Name the zone that uses it with --timezone, such as Asia/Kolkata.",
            )
        if self._home is None and isinstance(zone, int) and meanings_of(text):
            self._warn(f"{self._path}: {text} was read as UTC{zone / HOUR:+g}; see --timezone.")
        return zone

    def _refuse(self, rows: pl.DataFrame, complaint: str) -> None:
        if rows.height:
            raise self._error(rows, complaint)

    def _error(self, rows: pl.DataFrame, complaint: str) -> NextpollError:
        return NextpollError(
            f"{self._path}, row {rows['row'][0]}: {rows['value'][0]!r} {complaint}"
        )


def _home_zone(text: str | None) -> Zone | None:
    zone = find_zone(text.strip()) if text else None
    if text and zone is None:
        raise NextpollError(
            f"{text!r} is not a time zone. Give --timezone a name such as Europe/Berlin, "
            "or an offset such as +05:30."
        )
    return zone


def _checked_format(text: str | None) -> str:
    if not text or text.lower() in _NAMED_FORMATS:
        return (text or "").lower()
    pattern = "epoch" if text == "%s" else text.replace(".%f", "%.f")
    try:
        if "%" in pattern:
            _by_pattern(pl.DataFrame({"value": ["-"], "zone": [""]}), pattern)
    except pl.exceptions.PolarsError:
        pattern = ""
    if "%" not in pattern and pattern != "epoch":
        raise NextpollError(
            f"{text!r} is not a date format. Use {', '.join(_NAMED_FORMATS)}, "
            "or a pattern such as '%d/%m/%Y %H:%M'."
        )
    return pattern


def _order_in(date_format: str) -> str | None:
    if date_format.endswith("-first"):
        return date_format.replace("-", "_")
    day, month = (date_format.replace("%-", "%").find(code) for code in ("%d", "%m"))
    if min(day, month) < 0 or date_format.startswith("%Y"):
        return None
    return "day_first" if day < month else "month_first"


def _by_pattern(times: pl.DataFrame, pattern: str) -> pl.DataFrame:
    wall = _VALUE.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).dt.epoch("s")
    zoned = pattern.endswith("Z") or any(code in pattern for code in ("%z", "%:z", "%#z"))
    return times.with_columns(wall=wall, zone=pl.lit("Z") if zoned else _ZONE)


def _by_iso_pattern(times: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """Read by a pattern if it fits the first time. It is only a short cut past ``_by_parts``."""
    fits = _by_pattern(times.head(1), pattern)["wall"][0] is not None
    if not fits:
        return times
    return _by_pattern(times, pattern).with_columns(wall=pl.when(_WALL < _YEAR_2500).then(_WALL))


def _as_epoch(times: pl.DataFrame, least_digits: int) -> pl.DataFrame:
    """Read seconds, milli-, micro- or nanoseconds. From 1973 to 2286, length tells them apart."""
    digits = _VALUE.str.extract(r"^([0-9]+)(?:[.,][0-9]*)?$")
    length = digits.str.len_bytes().cast(pl.Int64)
    compact_date = _VALUE.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(\d\d)?$")
    readable = (length >= least_digits) & ~length.is_in([11, 14, 17]) & ~compact_date
    fraction = (length.clip(9, 19) - 9) // 3 * 3
    wall = pl.when(readable).then(digits.str.head(length - fraction).cast(pl.Int64, strict=False))
    return times.with_columns(wall=wall, zone=pl.lit("Z"))


def _parts(times: pl.DataFrame) -> pl.DataFrame:
    """Add both readings of the date, ``clock`` in seconds, and any zone in the value."""
    text = _VALUE
    for pattern, respelling in _RESPELLINGS.items():
        text = text.str.replace_all(pattern, respelling)
    found = times.select(text.str.extract_groups(_CLOCK)).unnest("value")
    hour, minute, second = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase().replace_strict({"a": 0, "p": 12}, default=None)
    hours = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + half)
    clock = hours * HOUR + minute * MINUTE + second.fill_null(0)
    is_usual = pl.col("before").str.contains(_PLAIN_DATE) & (clock <= DAY)
    date = pl.when(is_usual).then(pl.concat_str("before", pl.col("after").fill_null("")))
    parts = found.select(date=date, clock=clock, stated=_ZONE.str.strip_chars())
    dates = pl.DataFrame(
        [(date, *_readings(read_date(date))) for date in parts["date"].drop_nulls().unique()],
        schema={"date": pl.String, **_READINGS},
        orient="row",
    )
    read = times.with_columns(parts).join(dates, "date", "left", maintain_order="left")
    others = read.filter(pl.col("date").is_null())["value"].drop_nulls().unique()
    written = zip(others, map(read_time, others), strict=True)
    whole = pl.DataFrame(
        [(value, *_readings(date), clock or 0, zone) for value, (date, clock, zone) in written],
        schema={"value": pl.String, **_READINGS, "clock": pl.Int64, "stated": pl.String},
        orient="row",
    )
    read = read.update(whole, on="value", include_nulls=True, maintain_order="left")
    return read.with_columns(zone=pl.coalesce("stated", "zone"))


def _readings(date: WrittenDate) -> tuple[int | None, int | None, str | None]:
    """Return a date's two readings, and what was assumed. A word in doubt makes it no date."""
    if date.unknown_words:
        return None, None, None
    remark = None
    if date.calendar is not Calendar.GREGORIAN:
        remark = f"dates were read in the {date.calendar} calendar"
    elif date.doubtful_month:
        remark = f"the month {date.doubtful_month!r} has several meanings; the likeliest was taken"
    return date.day_first, date.month_first, remark


def _localised(zone: str, which: str) -> pl.Expr:
    wall = (_WALL * 1000).cast(pl.Datetime("ms"))
    return wall.dt.replace_time_zone(zone, ambiguous=pl.lit(which), non_existent="null").dt.epoch(
        "s"
    )
