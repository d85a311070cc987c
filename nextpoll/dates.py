"""Holds what all readers of written times share: the names of months and zones, and ISO 8601."""

import re
import unicodedata
from datetime import UTC, datetime

from nextpoll.times import DAY, HOUR

# How each month's name starts, without accents, in English, German, Dutch, the Scandinavian
# and Romance languages, Russian and Turkish. The longest match wins.
_MONTH_STEMS = (
    "jan gen ene ian янв oca",
    "feb fev фев sub",
    "mar mrz mrt maa мар",
    "apr avr abr апр nis",
    "may mai mag mei maj мая маи",
    "jun juin giu iun июн haz",
    "jul juil lug iul июл tem",
    "aug aou ago авг agu",
    "sep set сен eyl",
    "oct okt ott out окт eki",
    "nov noi ноя kas",
    "dec dez dic des дек ara",
)
_MONTHS = {stem: month for month, stems in enumerate(_MONTH_STEMS, 1) for stem in stems.split()}

# Those that mean one thing nearly everywhere, and the North American ones of RFC 822.
_ZONES_BY_HOURS = {
    -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
    -4: "edt", -3: "brt", 0: "z ut utc gmt wet", 1: "cet mez bst west", 2: "cest mesz eet sast",
    3: "eest msk", 7: "wib", 8: "awst hkt sgt", 9: "jst kst", 9.5: "acst", 10: "aest",
    10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
ZONE_SECONDS = {
    name: int(hours * HOUR) for hours, names in _ZONES_BY_HOURS.items() for name in names.split()
}

_END_OF_DAY = re.compile(r"(?<=\d[T ])24(?=(:?00){0,2}(\.0+)?([Z+-]|$))")


def iso_seconds(text: str) -> float | None:
    """Read an ISO 8601 date or time, or return None if it is none. One without a zone is in UTC."""
    text, next_day = _END_OF_DAY.subn("00", text.upper())
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return moment.timestamp() + next_day * DAY


def month_number(word: str) -> int | None:
    """Return the month that a word names or abbreviates, or None."""
    word = word.lower() if word.isascii() else without_accents(word)
    return _MONTHS.get(word[:4]) or _MONTHS.get(word[:3])


def without_accents(text: str) -> str:
    """Return the text in lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def full_year(year: str) -> int:
    """Read a year. One of two digits lies between 1970 and 2069."""
    return int(year) if len(year) != 2 else int(year) + (2000 if int(year) < 70 else 1900)
