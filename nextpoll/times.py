"""Times are whole seconds since the epoch, in UTC, everywhere but in what people read."""

from datetime import UTC, datetime

MINUTE = 60
HOUR = 3600
DAY = 86_400
WEEK = 7 * DAY


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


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
