"""Reads written times, for feeds and imports alike. This module has ISO 8601 alone."""

import re
from datetime import UTC, datetime

from nextpoll.times import DAY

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
