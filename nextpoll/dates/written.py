"""Takes a freely written time apart into its day, its clock and its zone, in any language."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from nextpoll.dates.calendars import ERAS, OTHER_MONTHS, Calendar, calendar_of, days_since_epoch
from nextpoll.dates.languages import (
    ENGLISH_MONTHS,
    LONGEST_NAME_WORDS,
    Words,
    unaccented,
    vocabulary,
    words_of,
)
from nextpoll.dates.zones import is_abbreviation
from nextpoll.times import DAY, HOUR, MINUTE

LONGEST_TEXT = 120

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ENGLISH_FILLERS = {
    *(name[:length] for name in WEEKDAYS for length in (3, 4, 5, 9)),
    *("t", "at", "of", "on", "st", "nd", "rd", "th"),
}
_CLOCKS = [
    re.compile(rf"(?<![\d+:]){pattern}", re.IGNORECASE)
    for pattern in (
        r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?!\d)",
        r"(\d\d?) ?[h時时点點시] ?(?:(\d\d?) ?(?:min|[m分분])? ?(?:(\d\d?) ?[s秒초])?)?(?![\da-z])",
        r"(?<=\s)(\d\d?)\.(\d\d)(?:\.(\d\d))?(?!\.?\d)(?!.*\d{4}\D*$(?<![+-]\d{4}))",
        r"(?<=\s)(\d\d?)()()(?= ?[ap]\.? ?m\b)",
    )
]
_ENGLISH_PERIOD = re.compile(r" ?([ap])\.? ?m\b\.?", re.IGNORECASE)
_NAMED_ZONE = re.compile(
    r"(?:(?:GMT|UTC?) ?|^\D{0,12}?)[+-]\d\d?(?::?\d\d)?(?!\d)|"
    r"[A-Z][a-z]+/[\w/-]+|(?:[A-Z][a-z]+ ){1,4}Time\b"
)
_OFFSET = re.compile(r"[+-]\d.*")
_ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]")
_ERA = re.compile(f"({'|'.join(ERAS)}) ?(\\d\\d?|元)")


class WrittenDate(NamedTuple):
    """A date's two readings, in days since the epoch. They differ only for a date like 3/4/2024."""

    day_first: int | None = None
    month_first: int | None = None
    calendar: Calendar = Calendar.GREGORIAN
    # A month's name that means different months in different languages.
    doubtful_month: str | None = None
    # Words that were passed over, although they might change the meaning.
    unknown_words: Words = ()


class WrittenTime(NamedTuple):
    date: WrittenDate
    # Seconds since midnight, if there is a clock.
    clock: int | None = None
    zone: str | None = None


def read_time(text: str, language: str | None = None) -> WrittenTime:
    """Read a date with or without a clock. ``language`` decides a doubtful month's name."""
    text = unaccented(" ".join(text[: LONGEST_TEXT + 1].split()))
    found = next(filter(None, (pattern.search(text) for pattern in _CLOCKS)), None)
    if not found or len(text) > LONGEST_TEXT:
        return WrittenTime(read_date(text, language))
    hour, minute, second = (int(part or 0) for part in found.groups())
    before, after, period = text[: found.start()], text[found.end() :], None
    if english := _ENGLISH_PERIOD.match(after):
        period, after = f"{english[1].lower()}m", after[english.end() :]
    zone, after = _without_zone(after)
    left, right = words_of(_with_eras(_ASIDE.sub(" ", before))), words_of(_with_eras(after))
    if period is None and not all(map(_is_english, (*left[-1:], *right[:1]))):
        period, left, right = _without_period(left, right)
    if period and hour <= 12:
        is_late = period == "pm" or (period == "night" and 6 <= hour < 12)
        hour = hour % 12 + 12 * is_late
    clock = hour * HOUR + minute * MINUTE + second
    if clock > DAY or minute > 59 or second > 60:
        return WrittenTime(WrittenDate())
    return WrittenTime(_date((*left, *right), language), clock, zone)


def read_date(text: str, language: str | None = None) -> WrittenDate:
    if len(text) > LONGEST_TEXT:
        return WrittenDate()
    return _date(words_of(_with_eras(_ASIDE.sub(" ", unaccented(text)))), language)


def _with_eras(text: str) -> str:
    return _ERA.sub(lambda era: str(ERAS[era[1]] + int(era[2].replace("元", "1"))), text)


def _without_zone(after: str) -> tuple[str | None, str]:
    """Find the zone in what follows the clock. A name in brackets only explains an earlier one."""
    rest = _ASIDE.sub(" ", after)
    if named := _NAMED_ZONE.search(rest):
        offset = _OFFSET.search(named[0]) if "/" not in named[0] else None
        lead = named[0][: offset.start()] if offset else ""
        rest = f"{rest[: named.start()]} {lead} {rest[named.end() :]}"
        return offset[0] if offset else named[0], _without_abbreviation(rest)[1]
    zone, rest = _without_abbreviation(rest)
    if zone is None and (aside := _ASIDE.search(after)):
        zone = _without_zone(aside[0][1:-1])[0]
    return zone, rest


def _without_abbreviation(text: str) -> tuple[str | None, str]:
    for word in re.finditer(r"(?<!\w)[A-Za-z]{1,5}(?!\w)", text):
        name = word[0]
        is_first = not text[: word.start()].strip()
        is_known = is_abbreviation(name) and (name.isupper() or is_first)
        if is_known or (name.isupper() and len(name) > 1 and not _is_known(name.lower())):
            return name, f"{text[: word.start()]} {text[word.end() :]}"
    return None, text


def _is_english(word: str) -> bool:
    return word.isdigit() or word in ENGLISH_MONTHS or word in _ENGLISH_FILLERS


def _is_known(word: str) -> bool:
    return _is_english(word) or (word,) in vocabulary().months or (word,) in vocabulary().periods


def _without_period(left: Words, right: Words) -> tuple[str | None, Words, Words]:
    """Find the word for morning or afternoon that stands right before or after the clock."""
    known = vocabulary()
    for size in range(LONGEST_NAME_WORDS, 0, -1):
        # In "10:00 du 3 mai", the small word is not the Hungarian for "p.m.".
        leads_on = size == 1 and any(map(str.isdigit, right)) and right[0] in known.fillers
        if right[:size] in known.periods and not leads_on:
            return known.periods[right[:size]], left, right[size:]
        if left[-size:] in known.periods and left[-size:] not in known.months:
            return known.periods[left[-size:]], left[:-size], right
    return None, left, right


def _date(words: Words, language: str | None) -> WrittenDate:
    if len(words) == 1 and len(words[0]) == 8 and words[0].isdigit():
        words = (words[0][:4], words[0][4:6], words[0][6:])
    meanings, name, words = _without_month(words)
    numbers = [word for word in words if word.isdigit()]
    if len(numbers) != (2 if meanings else 3) or max(map(len, numbers)) > 4:
        return WrittenDate()
    first, second, *_ = map(int, numbers)
    is_year_first = len(numbers[0]) > 2
    year = first if is_year_first else _full_year(numbers[-1])
    if meanings:
        month = meanings.get((language or "").partition("-")[0].lower())
        name = name if month is None and len(set(meanings.values())) > 1 else None
        orders = [(month or next(iter(meanings.values())), second if is_year_first else first)] * 2
    else:
        orders = (
            [(second, int(numbers[2]))] * 2 if is_year_first else [(second, first), (first, second)]
        )
    # What comes before the first number can only be a weekday.
    later = words[words.index(numbers[0]) :]
    unknown = tuple(w for w in later if not _is_english(w) and w not in vocabulary().fillers)
    day_first, month_first = (days_since_epoch(year, *order) for order in orders)
    return WrittenDate(day_first, month_first, calendar_of(year), name, unknown)


def _without_month(words: Words) -> tuple[dict[str, int], str | None, Words]:
    """Find the month's name, and return its meanings, the name and the other words.

    Of several, the one nearest after the day counts, since a weekday can look like a month, as in
    "mar, 14 ott". Beside three numbers, no word is a month unless it holds one of them.
    """
    extra_numbers = sum(map(str.isdigit, words)) - 2
    is_english = all(map(_is_english, words))
    names: Container[Words] = () if is_english else vocabulary().months
    found = []
    for at, name in _runs(words):
        if sum(map(str.isdigit, name)) == extra_numbers:
            month = ENGLISH_MONTHS.get(" ".join(name)) or OTHER_MONTHS.get(name)
            if month or name in names:
                follows_a_number = any(map(str.isdigit, words[:at]))
                is_filler = not is_english and not month and name[0] in vocabulary().fillers
                rank = (follows_a_number, len(name), not is_filler, -at if follows_a_number else at)
                found.append((rank, at, name, {"": month} if month else vocabulary().months[name]))
    if not found:
        return {}, None, words
    _, at, name, meanings = max(found, key=lambda each: each[0])
    return meanings, " ".join(name), (*words[:at], *words[at + len(name) :])


def _runs(words: Words) -> Iterator[tuple[int, Words]]:
    for at in range(len(words)):
        for size in range(1, min(LONGEST_NAME_WORDS, len(words) - at) + 1):
            yield at, words[at : at + size]


def _full_year(year: str) -> int:
    """Read a year. One of two digits lies between 1970 and 2069."""
    return int(year) if len(year) != 2 else int(year) + (2000 if int(year) < 70 else 1900)
