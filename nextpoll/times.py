"""Times are whole seconds since the epoch, in UTC, everywhere but in what people read."""

import re
from datetime import UTC, datetime

MINUTE = 60
HOUR = 3600
DAY = 86_400
WEEK = 7 * DAY

_UNITS = {"": 1, "s": 1, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def duration_seconds(text: str) -> int | None:
    """Read a length of time such as ``90``, ``15m`` or ``1.5h``, or return None if it is none."""
    written = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(min|[smhd]?)", text.strip().lower())
    return round(float(written[1]) * _UNITS[written[2]]) if written else None


def duration(seconds: float) -> str:
    """Write a length of time in its two largest units, such as ``1h 19m``."""
    left = round(seconds)
    for size, unit, part_size, part in (
        (DAY, "d", HOUR, "h"),
        (HOUR, "h", MINUTE, "m"),
        (MINUTE, "m", 1, "s"),
    ):
        if left >= size - part_size / 2:
            whole, parts = divmod(round(left / part_size), size // part_size)
            return f"{whole}{unit} {parts}{part}" if parts else f"{whole}{unit}"
    return f"{left}s"


def exact_duration(seconds: int) -> str:
    """Write a length of time in one unit, so that ``duration_seconds`` reads it back."""
    unit = next(unit for unit in "dhms" if not seconds % _UNITS[unit])
    return f"{seconds // _UNITS[unit]}{unit}"


def relative(seconds: int, now: int) -> str:
    """Write a time as ``5m ago`` or ``in 2h 10m``, or as a date if it is over a week away."""
    distance = abs(seconds - now)
    if distance > WEEK:
        time = datetime.fromtimestamp(seconds, UTC)
        return f"{time.day} {time:%b %Y}"
    span = duration(distance if distance < MINUTE else distance // MINUTE * MINUTE)
    return f"in {span}" if seconds > now else f"{span} ago" if distance else "now"
