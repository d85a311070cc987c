"""The words that dates are written with in the world's official languages, from Unicode CLDR."""

import pickle
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

Words = tuple[str, ...]

LONGEST_NAME_WORDS = 4
_ENGLISH = "january february march april may june july august september october november december"
# They need no table, and they win over what the same letters mean in another language.
ENGLISH_MONTHS = {
    name[:length]: month for month, name in enumerate(_ENGLISH.split(), 1) for length in (3, 4, 9)
}
_OTHER_SPELLINGS = {"mrz": 3, "maerz": 3, "fevr": 2, "setiembre": 9, "agt": 8, "nopember": 11}
_REGIONAL = ("ar_DZ", "ar_MA", "ar_SY", "de_AT", "fa_AF")
# Babel lacks CLDR's words for "at".
_USUAL_FILLERS = (
    "um om uhr uur klo kl hrs hs h hod godz er o a as la las del alle ora pukul saat luc v в о у "
    "στις الساعة في ساعت เวลา"
)
_PERIODS = {"am": "am", "morning": "am", "pm": "pm", "afternoon": "pm", "evening": "pm"}
_FIELD_LETTERS = re.compile(r"'([^']*)'|[A-Za-z]+")
# A Han character is a word of its own, since these languages write no spaces.
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[0-9]+|[{_HAN}]|[^\0-@\[-`{{-\xbf\u060c\u2000-\u206f\u3000-\u303f{_HAN}]+")


def unaccented(text: str) -> str:
    """Take out accents and invisible marks, and write all digits as 0 to 9. Case stays."""
    if text.isascii():
        return text
    letters = (
        str(unicodedata.decimal(letter)) if letter.isdecimal() else letter
        for letter in unicodedata.normalize("NFKD", text.replace("\u2212", "-"))
        if not unicodedata.combining(letter) and unicodedata.category(letter) != "Cf"
    )
    return unicodedata.normalize("NFC", "".join(letters)).replace("\u0131", "i")


def words_of(text: str) -> Words:
    """Split unaccented text into numbers and words, in lower case."""
    return tuple(_WORD.findall(text.casefold()))


@dataclass
class Vocabulary:
    # The month that a name means, by language. Where they disagree, the most spoken comes first.
    months: dict[Words, dict[str, int]] = field(default_factory=dict)
    # "am", "pm" or "night".
    periods: dict[Words, str] = field(default_factory=dict)
    # Weekdays, eras and the small words between the parts of a date.
    fillers: set[str] = field(default_factory=set)


@cache
def vocabulary() -> Vocabulary:
    """Read the tables, which takes half a second. Dates in English do not need them."""
    found = Vocabulary({(word,): {"": month} for word, month in _OTHER_SPELLINGS.items()})
    found.fillers.update(words_of(unaccented(_USUAL_FILLERS)))
    for language, data in _locales():
        for month, name in _names(data.get("months", {})):
            if not name[0].isdigit() or len(name) > 1:
                found.months.setdefault(name, {}).setdefault(language, month)
            if language == "he":  # It joins "in" to the month's name.
                found.months["ב" + name[0], *name[1:]] = {language: month}
        for period, name in _names(data.get("day_periods", {})):
            kind = period.rstrip("12")
            if kind in _PERIODS or kind == "night":
                found.periods.setdefault(name, _PERIODS.get(kind, kind))
        for _, name in (*_names(data.get("days", {})), *_names({"": data.get("eras", {})})):
            found.fillers.update(name)
        for kind in ("date_formats", "time_formats", "datetime_formats"):
            for pattern in data.get(kind, {}).values():
                literal = _FIELD_LETTERS.sub(lambda part: f" {part[1] or ''} ", str(pattern))
                found.fillers.update(words_of(unaccented(literal)))
    return found


def locale_data(name: str) -> Mapping[str, Any]:
    """Read one of Babel's own files. Through Babel, each would stay in memory for good."""
    from babel.localedata import resolve_locale_filename

    with open(resolve_locale_filename(name), "rb") as file:  # noqa: PTH123
        data: Mapping[str, Any] = pickle.load(file)
    return data


def _locales() -> Iterator[tuple[str, Mapping[str, Any]]]:
    from babel.core import get_global
    from babel.localedata import exists

    # A language's share of each country's people, summed, is a fair guide to how usual it is.
    spoken: Counter[str] = Counter()
    for languages in get_global("territory_languages").values():
        for language, facts in languages.items():
            if facts["official_status"] and exists(language):
                spoken[language] += facts["population_percent"]
    # Polish and Croatian give the same names to different months, and more people write Polish.
    for name in dict.fromkeys(("pl", *dict(spoken.most_common()), *_REGIONAL)):
        yield name.partition("_")[0], locale_data(name)


def _names(by_context: Mapping[str, Any]) -> Iterator[tuple[Any, Words]]:
    for by_width in by_context.values():
        for width in ("wide", "abbreviated"):
            names = by_width.get(width) if isinstance(by_width, dict) else None
            for key, name in names.items() if isinstance(names, dict) else ():
                if words := words_of(unaccented(name)):
                    yield key, words
