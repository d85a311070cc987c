"""Reads dates as feeds spell them. A feed cannot be asked, so what is assumed is noted."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from nextpoll.dates import iso_seconds
from nextpoll.dates.calendars import Calendar, calendar_of
from nextpoll.dates.languages import ENGLISH_MONTHS
from nextpoll.dates.written import WrittenDate, read_time
from nextpoll.dates.zones import Zone, find_zone, meanings_of, utc_seconds
from nextpoll.notes import Notes
from nextpoll.times import DAY, HOUR, MINUTE

_RFC_822 = re.compile(
    r"\w{3}, (\d\d?) (\w{3}) (19\d\d|20\d\d) (\d\d):(\d\d):(\d\d) (?:([+-])(\d\d)(\d\d)|GMT)"
)
_ZONED = re.compile(r"[T ].*[Z+-]", re.IGNORECASE)
_YEAR_9999 = 253_370_764_800
_NO_ZONE = "A date without a zone was read as UTC"


def parse_date(text: str, notes: Notes | None = None, language: str | None = None) -> int | None:
    """Read a date, in UTC if it has no zone.

    One that could mean two days is no date, and nor are the placeholders of years 1 and 1970.
    """
    text, notes = text.strip(), notes or Notes()
    try:
        seconds = _standard(text, notes)
        seconds = _freely_written(text, notes, language) if seconds is None else seconds
    except (ValueError, OverflowError):
        seconds = None
    if seconds is not None and DAY < seconds < _YEAR_9999:
        return seconds
    if text:
        notes.add("A date could not be read", text)
    return None


def _standard(text: str, notes: Notes) -> int | None:
    if (usual := _RFC_822.fullmatch(text)) and (month := ENGLISH_MONTHS.get(usual[2].lower())):
        day, year, hour, minute, second = map(int, usual.group(1, 3, 4, 5, 6))
        offset = int(usual[8] or 0) * HOUR + int(usual[9] or 0) * MINUTE
        with suppress(ValueError):  # Such as a leap second.
            wall = int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
            return wall + offset if usual[7] == "-" else wall - offset
    if text.isdigit() and len(text) in (10, 13):
        return int(text[:10])
    seconds = iso_seconds(text)
    if seconds is None or calendar_of(int(text[:4])) is not Calendar.GREGORIAN:
        return None
    if not _ZONED.search(text):
        notes.add(_NO_ZONE, text)
    return int(seconds)


def _freely_written(text: str, notes: Notes, language: str | None) -> int | None:
    date, clock, zone = read_time(text, language)
    if (day := _day(date, is_dotted=bool(re.search(r"\d\. ?\d\d?\. ?\d", text)))) is None:
        return None
    if date.calendar is not Calendar.GREGORIAN:
        notes.add(f"A date was read in the {date.calendar} calendar", text)
    if date.doubtful_month:
        notes.add("A month's name has several meanings, and the likeliest was taken", text)
    if date.unknown_words:
        notes.add("Words in a date were not understood, and were passed over", text)
    return utc_seconds(day * DAY + (clock or 0), _zone(zone, text, notes))


def _day(date: WrittenDate, is_dotted: bool) -> int | None:
    readings = {date.day_first, date.month_first} - {None}
    if len(readings) > 1:
        return date.day_first if is_dotted else None
    return next(iter(readings), None)


def _zone(name: str | None, text: str, notes: Notes) -> Zone:
    if name is None:
        notes.add(_NO_ZONE, text)
        return 0
    if meanings := meanings_of(name):
        hours = f"{meanings[0] / HOUR:+g}"
        notes.add(f"The zone {name} has several meanings, and was read as UTC{hours}", text)
        return meanings[0]
    if (zone := find_zone(name)) is None:
        notes.add(f"The zone {name} is unknown, and was read as UTC", text)
    return zone or 0
