"""Reads the calendar date and the zone in a written time. A file has few distinct ones."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from nextpoll.dates import ZONE_SECONDS, full_year, month_number
from nextpoll.times import HOUR, MINUTE

Zone = int | str  # Seconds east of UTC, or a name in the tz database.

_FILLER = re.compile(
    r"\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|um|om|kl|de|del|à|às|alle|a las?|[вг]|года)\b"
    r"|(?<=\d)(st|nd|rd|th|t|er|º)\b"
)


class Readings(NamedTuple):
    """A date's two readings, in days since the epoch. They differ only for a date like 3/4/2024."""

    day_first: int | None
    month_first: int | None


def date_readings(text: str) -> Readings:
    words = re.findall(r"[0-9]+|[^\s0-9,./:@_年月日년월일-]+", _FILLER.sub(" ", text.lower()))
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    # In any language, a date with a month's name may open with a weekday.
    if len(words) == 4 and text[0].isalpha() and words[1].isdigit() and month_number(words[2]):
        words = words[1:]
    if len(words) != 3:
        return Readings(None, None)
    first, second, third = words
    if len(first) == 4 and first.isdigit():
        only = _days(first, second, third)
    elif month_number(first):
        only = _days(third, first, second)
    elif month_number(second):
        only = _days(third, second, first)
    else:
        return Readings(_days(third, second, first), _days(third, first, second))
    return Readings(only, only)


def _days(year: str, month: str, day: str) -> int | None:
    with suppress(ValueError, OverflowError):
        found = date(full_year(year), month_number(month) or int(month), int(day))
        return (found - date(1970, 1, 1)).days
    return None


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


def find_zone(text: str, home: Zone | None = None) -> Zone | None:
    """Read a zone. An abbreviation that ``home`` uses has that meaning: CST in Asia/Shanghai."""
    offset = re.fullmatch(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?", text.upper())
    if offset:
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    if isinstance(home, str):
        for month in (1, 7):
            moment = datetime(2020, month, 1, tzinfo=ZoneInfo(home))
            if moment.tzname() == text.upper() and (shift := moment.utcoffset()) is not None:
                return int(shift.total_seconds())
    if text.lower() in ZONE_SECONDS:
        return ZONE_SECONDS[text.lower()]
    return _zone_names().get(text.lower().replace(" ", "_"))
