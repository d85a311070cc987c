"""Lays out the monitor's charts in percent of their width and height, so they fit any screen."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from nextpoll.times import DAY, HOUR, WEEK
from nextpoll.weeks import FIRST_MONDAY, hour_of_week

_MOST_BARS = 120
_MOST_LABELS = 5
_SHADES = 4
# A few posts with very old dates would leave no room for all the others.
_STRAY_SHARE = 0.005


class Label(NamedTuple):
    place: float
    text: str


class Bar(NamedTuple):
    """The period from ``start``. ``mark`` is the height of what its value is compared with."""

    start: int
    value: float
    x: float
    height: float
    mark: float | None


@dataclass(frozen=True)
class BarChart:
    seconds: int
    width: float
    top: float
    bars: list[Bar]
    labels: list[Label]

    @property
    def unit(self) -> str:
        usual = {HOUR: "hour", DAY: "day", WEEK: "week"}
        return usual.get(self.seconds, f"{self.seconds // DAY} days")


def bar_chart(
    values: Mapping[int, float],
    first: int,
    last: int,
    seconds: int,
    marks: Mapping[int, float] | None = None,
    unit: int = 1,
) -> BarChart:
    """Draw the periods from ``first`` to ``last``, up to a round number of ``unit``."""
    starts, marks = range(first, last + 1, seconds), marks or {}
    highest = max(max(values.get(at, 0), marks.get(at, 0)) for at in starts)
    top, width = _round_up(highest / unit) * unit, 100 / len(starts)
    bars = [
        Bar(
            start=at,
            value=values.get(at, 0),
            x=number * width,
            height=values.get(at, 0) / top * 100,
            mark=marks[at] / top * 100 if at in marks else None,
        )
        for number, at in enumerate(starts)
        if at in values or at in marks
    ]
    return BarChart(seconds, width, top, bars, time_labels(first, starts[-1] + seconds, seconds))


def _round_up(value: float) -> float:
    """Return a round number whose half is whole."""
    if value <= 10:
        return max(2, math.ceil(value / 2) * 2)
    scale = 10 ** math.floor(math.log10(value))
    return float(next(n * scale for n in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if n * scale >= value))


def usual_days(counts: Mapping[int, int]) -> tuple[int, int]:
    """Return the first and the last day to draw of counts by day."""
    days, strays = sorted(counts), sum(counts.values()) * _STRAY_SHARE
    for day in days:
        if (strays := strays - counts[day]) < 0:
            break
    return (days[0] if days[-1] - days[0] <= 2 * (days[-1] - day) + WEEK else day), days[-1]


def chart_of_days(counts: Mapping[int, int], first: int, last: int) -> BarChart:
    """Draw counts by day, or by as many weeks as keep the bars apart."""
    days = (last - first) // DAY + 1
    seconds = DAY if days <= _MOST_BARS else math.ceil(days / 7 / _MOST_BARS) * WEEK
    sums = Counter[int]()
    for day, count in counts.items():
        sums[day - (day - FIRST_MONDAY) % seconds] += count
    return bar_chart(sums, first - (first - FIRST_MONDAY) % seconds, last, seconds)


def time_labels(start: int, end: int, shortest: int = HOUR) -> list[Label]:
    """Name a few round times between the two, in UTC."""
    span = end - start
    steps = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, WEEK)
    weeks = math.ceil(span / _MOST_LABELS / WEEK) * WEEK
    step = next((s for s in steps if s >= shortest and span / s <= _MOST_LABELS), weeks)
    labels = []
    for at in range(start + (FIRST_MONDAY - start) % step, end, step):
        time = datetime.fromtimestamp(at, UTC)
        day = f"{time:%b %Y}" if span > 300 * DAY else f"{time.day} {time:%b}"
        if (place := (at - start) / span * 100) < 90:
            labels.append(Label(place, f"{time:%H:%M}" if at % DAY else day))
    return labels


def weekly_rhythm(times: Iterable[int]) -> list[list[tuple[int, int]]]:
    """Return for each hour of each day from Monday, in UTC, its count and a shade from 0 to 4."""
    counts = Counter(map(hour_of_week, times))
    most = max(counts.values(), default=1)
    cells = [(counts[hour], math.ceil(counts[hour] / most * _SHADES)) for hour in range(7 * 24)]
    return [cells[day * 24 : day * 24 + 24] for day in range(7)]
