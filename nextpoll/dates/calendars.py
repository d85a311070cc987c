"""Turns a day of one of the calendars in common use into days since the epoch."""

from datetime import date
from enum import StrEnum

from nextpoll.dates.languages import Words, unaccented, words_of


class Calendar(StrEnum):
    GREGORIAN = "Gregorian"
    BUDDHIST = "Buddhist"
    PERSIAN = "Persian"
    ISLAMIC = "Islamic"
    TAIWANESE = "Taiwanese"


# A post's year gives its calendar away, since no two of these spans meet.
_YEARS = {
    Calendar.TAIWANESE: range(80, 140),
    Calendar.PERSIAN: range(1370, 1420),
    Calendar.ISLAMIC: range(1420, 1480),
    Calendar.BUDDHIST: range(2530, 2600),
}
_YEARS_TO_ADD = {Calendar.TAIWANESE: 1911, Calendar.BUDDHIST: -543}
# The Gregorian year before the first of each Japanese era.
ERAS = {"令和": 2018, "平成": 1988}
_EPOCH = date(1970, 1, 1)
_NEW_YEAR_1370 = (date(1991, 3, 21) - _EPOCH).days

_PERSIAN_MONTHS = "فروردین,اردیبهشت,خرداد,تیر,مرداد,شهریور,مهر,آبان,آذر,دی,بهمن,اسفند"
_ISLAMIC_MONTHS = (
    "محرم,صفر,ربيع الأول,ربيع الآخر/ربيع الثاني,جمادى الأولى,جمادى الآخرة/جمادى الثانية,رجب,شعبان,"
    "رمضان,شوال,ذو القعدة/ذي القعدة,ذو الحجة/ذي الحجة"
)
# Babel has only the Gregorian part of CLDR.
OTHER_MONTHS: dict[Words, int] = {
    words_of(unaccented(name)): month
    for names in (_PERSIAN_MONTHS, _ISLAMIC_MONTHS)
    for month, spellings in enumerate(names.split(","), 1)
    for name in spellings.split("/")
}


def calendar_of(year: int) -> Calendar:
    return next((name for name, years in _YEARS.items() if year in years), Calendar.GREGORIAN)


def days_since_epoch(year: int, month: int, day: int) -> int | None:
    """Return the day's number, or None if its calendar has no such day."""
    calendar = calendar_of(year)
    try:
        if calendar is Calendar.PERSIAN:
            return _persian(year, month, day)
        if calendar is Calendar.ISLAMIC:
            from hijridate import Hijri  # The Umm al-Qura calendar; elsewhere it may be a day off.

            return Hijri(year, month, day).to_gregorian().toordinal() - _EPOCH.toordinal()
        return (date(year + _YEARS_TO_ADD.get(calendar, 0), month, day) - _EPOCH).days
    except (ValueError, OverflowError):
        return None


def _persian(year: int, month: int, day: int) -> int | None:
    """Count by the cycle of 33 years, which agrees with the astronomical calendar in our time."""

    def length(of_year: int) -> int:
        return 365 + ((25 * of_year + 11) % 33 < 8)

    lengths = [*[31] * 6, *[30] * 5, length(year) - 336]
    if not (1 <= month <= 12 and 1 <= day <= lengths[month - 1]):
        return None
    return (
        _NEW_YEAR_1370 + sum(map(length, range(1370, year))) + sum(lengths[: month - 1]) + day - 1
    )
