"""Reads dates as feeds spell them. One that could mean two things is no date."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from nextpoll.dates import ZONE_SECONDS, full_year, iso_seconds, month_number, without_accents
from nextpoll.times import DAY, HOUR, MINUTE

# A feed cannot be asked what it means, so the ambiguous "IST" gets its likeliest meaning.
_ZONES = {**ZONE_SECONDS, "ist": 5 * HOUR + 30 * MINUTE}

_RFC_822 = re.compile(
    r"\w{3}, (\d\d?) (\w{3}) (\d{4}) (\d\d):(\d\d):(\d\d) (?:([+-])(\d\d)(\d\d)|GMT)"
)
_CLOCK = re.compile(
    r"(?<![\d+:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?"
    r"\s*(?:(?:gmt|utc?)?\s*([+-])(\d\d?):?(\d\d)?\b)?"
)
_LONGEST = 100
_YEAR_9999 = 253_370_764_800


def parse_date(text: str) -> int | None:
    """Read a date, in UTC if it has no zone. The placeholders of years 1 and 1970 are no dates."""
    text = text.strip()
    try:
        seconds = _standard(text)
        if seconds is None:
            seconds = _freely_written(text) if len(text) <= _LONGEST else 0
    except (ValueError, OverflowError):
        return None
    return int(seconds) if DAY < int(seconds) < _YEAR_9999 else None


def _standard(text: str) -> float | None:
    if (usual := _RFC_822.fullmatch(text)) and (month := month_number(usual[2])):
        day, year, *clock = map(int, usual.group(1, 3, 4, 5, 6))
        with suppress(ValueError):  # Such as a leap second.
            return _seconds(year, month, day, *clock) - _offset(*usual.group(7, 8, 9))
    return int(text[:10]) if text.isdigit() and len(text) in (10, 13) else iso_seconds(text)


def _freely_written(text: str) -> int:
    text = without_accents(text.replace("\u2212", "-"))
    clock = _CLOCK.search(text)
    if not clock:
        return _day(text)
    hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] == "p" else 0)
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(text)
    after = text[clock.end() :]
    zone = next((_ZONES[word] for word in re.findall("[a-z]+", after) if _ZONES.get(word)), 0)
    offset = _offset(*clock.group(5, 6, 7)) if clock[5] else zone
    day = _day(f"{text[: clock.start()]} {re.sub(r'[(].*', '', after)}")
    return day + hour * HOUR + minute * MINUTE + second - offset


def _day(text: str) -> int:
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[^\W\d]{3,}", text)
    months = [month for word in words if (month := month_number(word))]
    if months and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        # The last, because a weekday can look like a month: "mar, 14 ott".
        return _seconds(full_year(year), months[-1], int(day))
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        return _seconds(first, second, third)
    if first > 12 or first == second or re.search(r"\d\.\s?\d", text):
        return _seconds(full_year(numbers[2]), second, first)
    if second > 12:
        return _seconds(full_year(numbers[2]), first, second)
    raise ValueError(text)


def _offset(sign: str | None, hours: str | None, minutes: str | None) -> int:
    return (-1 if sign == "-" else 1) * (int(hours or 0) * HOUR + int(minutes or 0) * MINUTE)


def _seconds(year: int, month: int, day: int, hour: int = 0, minute: int = 0, sec: int = 0) -> int:
    return int(datetime(year, month, day, hour, minute, sec, tzinfo=UTC).timestamp())
