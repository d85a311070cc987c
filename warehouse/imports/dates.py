"""The calendar date and the zone in a written time. A file has few distinct ones."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from nextpoll.times import HOUR, MINUTE

Zone = int | str  # Seconds east of UTC, or a name in the tz database.

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_FILLER = re.compile(r"\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|um)\b|(?<=\d)(st|nd|rd|th|t)\b")
# Those that mean one thing nearly everywhere, and the North American ones of RFC 822.
_ZONE_HOURS = {
    "Z": 0,
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "HST": -10,
    "AKST": -9,
    "AKDT": -8,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}


class Readings(NamedTuple):
    """Days since the epoch. The two differ only for dates such as 3/4/2024."""

    day_first: int | None
    month_first: int | None


def date_readings(text: str) -> Readings:
    words = re.findall(r"[0-9]+|[^\s0-9,./:@_年月日년월일-]+", _FILLER.sub(" ", text.lower()))
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    if len(words) != 3:
        return Readings(None, None)
    first, second, third = words
    if len(first) == 4 and first.isdigit():
        only = _days(first, second, third)
    elif first in _MONTH_NUMBERS:
        only = _days(third, first, second)
    elif second in _MONTH_NUMBERS:
        only = _days(third, second, first)
    else:
        return Readings(_days(third, second, first), _days(third, first, second))
    return Readings(only, only)


def _days(year: str, month: str, day: str) -> int | None:
    with suppress(ValueError, OverflowError):
        century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
        found = date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
        return (found - date(1970, 1, 1)).days
    return None


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


def find_zone(text: str, home: Zone | None = None) -> Zone | None:
    """An abbreviation that the zone ``home`` uses has that meaning: CST in Asia/Shanghai."""
    offset = re.fullmatch(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?", text.upper())
    if offset:
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    if isinstance(home, str):
        for month in (1, 7):
            moment = datetime(2020, month, 1, tzinfo=ZoneInfo(home))
            if moment.tzname() == text.upper() and (shift := moment.utcoffset()) is not None:
                return int(shift.total_seconds())
    if text.upper() in _ZONE_HOURS:
        return _ZONE_HOURS[text.upper()] * HOUR
    return _zone_names().get(text.lower().replace(" ", "_"))
