"""Dates as feeds spell them. One that could mean two things is no date."""

import re
import unicodedata
from datetime import UTC, datetime

from nextpoll.times import DAY, HOUR, MINUTE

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
_ZONES_BY_HOURS = {
    -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
    -4: "edt", -3: "brt", 1: "cet mez bst west", 2: "cest mesz eet sast", 3: "eest msk",
    5.5: "ist", 7: "wib", 8: "awst hkt sgt", 9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt",
    11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
_ZONES = {name: hours for hours, names in _ZONES_BY_HOURS.items() for name in names.split()}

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
    """Without a zone it is taken as UTC. The placeholders of years 1 and 1970 are no dates."""
    text = text.strip()
    try:
        seconds = _standard(text)
    except ValueError:
        try:
            seconds = _freely_written(text) if len(text) <= _LONGEST else 0
        except (ValueError, OverflowError):
            return None
    return seconds if DAY < seconds < _YEAR_9999 else None


def _standard(text: str) -> int:
    if (usual := _RFC_822.fullmatch(text)) and (month := _MONTHS.get(usual[2].lower())):
        day, year, *clock = map(int, usual.group(1, 3, 4, 5, 6))
        return _seconds(year, month, day, *clock) - _offset(*usual.group(7, 8, 9))
    if text.isdigit() and len(text) in (10, 13):
        return int(text[:10])
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def _freely_written(text: str) -> int:
    letters = unicodedata.normalize("NFKD", text.lower().replace("\u2212", "-"))
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    clock = _CLOCK.search(text)
    if not clock:
        return _day(text)
    hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] == "p" else 0)
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(text)
    after = text[clock.end() :]
    zone = next((_ZONES[word] for word in re.findall("[a-z]+", after) if word in _ZONES), 0)
    offset = _offset(*clock.group(5, 6, 7)) if clock[5] else int(zone * HOUR)
    day = _day(f"{text[: clock.start()]} {re.sub(r'[(].*', '', after)}")
    return day + hour * HOUR + minute * MINUTE + second - offset


def _day(text: str) -> int:
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[^\W\d]{3,}", text)
    months = [month for word in words if (month := _MONTHS.get(word[:4]) or _MONTHS.get(word[:3]))]
    if months and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        # The last, because a weekday can look like a month: "mar, 14 ott".
        return _seconds(_full_year(year), months[-1], int(day))
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        return _seconds(first, second, third)
    if first > 12 or first == second or re.search(r"\d\.\s?\d", text):
        return _seconds(_full_year(numbers[2]), second, first)
    if second > 12:
        return _seconds(_full_year(numbers[2]), first, second)
    raise ValueError(text)


def _full_year(year: str) -> int:
    return int(year) if len(year) != 2 else int(year) + (2000 if int(year) < 70 else 1900)


def _offset(sign: str | None, hours: str | None, minutes: str | None) -> int:
    return (-1 if sign == "-" else 1) * (int(hours or 0) * HOUR + int(minutes or 0) * MINUTE)


def _seconds(year: int, month: int, day: int, hour: int = 0, minute: int = 0, sec: int = 0) -> int:
    return int(datetime(year, month, day, hour, minute, sec, tzinfo=UTC).timestamp())
