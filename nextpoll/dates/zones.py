"""Reads a time zone as people name it: by offset, abbreviation, long name or place."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from nextpoll.dates.languages import locale_data
from nextpoll.times import HOUR, MINUTE

Zone = int | str  # Seconds east of UTC, or a name in the tz database.

# The tz database has dropped most abbreviations, and CLDR has few, so they are listed here.
_BY_HOURS = {
    -10: "hst", -9: "akst hdt", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt",
    -5: "est cdt cot pet", -4: "edt bot vet clt gyt", -3.5: "nst",
    -3: "brt art uyt clst pyst adt srt gft fkst", -2.5: "ndt", -2: "brst fnt uyst",
    -1: "cvt azot", 0: "z ut utc gmt wet wez azost", 1: "cet met mez bst west wesz wat",
    2: "cest cedt mest mesz eet oez sast cat", 3: "eest oesz msk eat trt idt fet", 3.5: "irst",
    4: "msd azt get mut sct samt", 4.5: "aft irdt", 5: "pkt uzt tjt tmt mvt yekt", 5.5: "slst",
    5.75: "npt", 6: "btt kgt omst", 6.5: "mmt", 7: "wib ict krat novt",
    8: "awst hkt sgt myt pht phst wita bnt irkt ulat", 9: "jst kst wit tlt yakt", 9.5: "acst",
    10: "aest pgt chst vlat", 10.5: "acdt", 11: "aedt sbt nct vut magt", 12: "nzst fjt pett",
    13: "nzdt tot",
}  # fmt: skip
_BY_PLACE = {
    "et": "America/New_York",
    "ct": "America/Chicago",
    "mt": "America/Denver",
    "pt": "America/Los_Angeles",
    "aet": "Australia/Sydney",
    "nzt": "Pacific/Auckland",
    "pyt": "America/Asuncion",
    "almt": "Asia/Almaty",
}
_ABBREVIATIONS: dict[str, Zone] = {
    **{name: int(hours * HOUR) for hours, names in _BY_HOURS.items() for name in names.split()},
    **_BY_PLACE,
}
# Hours, the likeliest first. Those that are listed above too have that meaning by custom.
_SEVERAL_MEANINGS = {
    "ist": (5.5, 1, 2), "ast": (-4, 3), "gst": (4, -2), "amt": (-4, 4), "ect": (-5, -4),
    "act": (-5, 9.5), "sst": (8, -11), "wst": (8, 13), "bst": (1, 6), "cst": (-6, 8, -5),
    "cdt": (-5, -4), "pst": (-8, 8), "mst": (-7, 8),
}  # fmt: skip
_OFFSET = re.compile(r"(?:utc?|gmt)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?")


def find_zone(text: str, home: Zone | None = None) -> Zone | None:
    """Read a zone. An abbreviation that fits ``home`` has that meaning: CST in Asia/Shanghai."""
    name = text.lower()
    if offset := _OFFSET.fullmatch(name):
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    for seconds, abbreviation in _seasons(home) if home is not None else ():
        if abbreviation == name or seconds in meanings_of(name):
            return seconds
    if name in _ABBREVIATIONS:
        return _ABBREVIATIONS[name]
    if name.endswith(" time"):
        return _long_names().get(name)
    return _places().get(name.replace(" ", "_")) if "/" in name else None


def meanings_of(abbreviation: str) -> list[int]:
    """Return the offsets of an abbreviation that has several, the likeliest first."""
    return [int(hours * HOUR) for hours in _SEVERAL_MEANINGS.get(abbreviation.lower(), ())]


def is_abbreviation(word: str) -> bool:
    return word.lower() in _ABBREVIATIONS or word.lower() in _SEVERAL_MEANINGS


def utc_seconds(wall_seconds: int, zone: Zone) -> int:
    """Return the moment at which the zone's clocks showed a time; of two, the first."""
    if isinstance(zone, int):
        return wall_seconds - zone
    wall = datetime.fromtimestamp(wall_seconds, UTC)
    return int(wall.replace(tzinfo=ZoneInfo(zone)).timestamp())


def _seasons(zone: Zone) -> tuple[tuple[int, str], ...]:
    """Return a zone's offset and abbreviation in January and in July."""
    if isinstance(zone, int):
        return ((zone, ""),)
    moments = (datetime(2024, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    return tuple(
        (int(each.replace(tzinfo=UTC).timestamp() - each.timestamp()), str(each.tzname()).lower())
        for each in moments
    )


@cache
def _places() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}


@cache
def _long_names() -> dict[str, Zone]:
    """Map CLDR's English names, such as Eastern Standard Time, to a typical place for each."""
    from babel.core import get_global

    members = defaultdict(list)
    for place, group in get_global("meta_zones").items():
        if place.lower() in _places():
            members[group].append(place)
    names: dict[str, Zone] = {"coordinated universal time": 0, "british summer time": HOUR}
    for group, widths in locale_data("en")["meta_zones"].items():
        if places := members.get(group):
            offsets = {place: tuple(offset for offset, _ in _seasons(place)) for place in places}
            counts = Counter(offsets.values())
            typical = max(places, key=lambda place: counts[offsets[place]])
            names |= dict.fromkeys(map(str.lower, widths.get("long", {}).values()), typical)
    return names
