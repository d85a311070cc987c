"""What response headers say about when to come back. Their names must be in lower case."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_MAX_AGE = re.compile(r'(?:^|[,\s])max-age="?(\d{1,10})')
_SECONDS = re.compile(r"\d{1,10}(\.\d+)?", re.ASCII)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """Return the time before which nothing may be sent, by our clock."""
    value = headers.get("retry-after", "").strip()
    seconds = float(value) if _SECONDS.fullmatch(value) else _seconds_until(value, headers, now)
    return None if seconds is None else now + seconds


def cache_lifetime(headers: Mapping[str, str], now: float) -> int:
    """Return for how many more seconds the response is fresh (RFC 9111, section 4.2)."""
    control = headers.get("cache-control", "").lower()
    if "no-cache" in control or "no-store" in control:
        return 0
    if max_age := _MAX_AGE.search(control):
        lifetime = float(max_age[1])
    elif "expires" in headers:
        lifetime = _seconds_until(headers["expires"], headers, now) or 0
    else:
        return 0
    age = _SECONDS.fullmatch(headers.get("age", "").strip())
    return max(0, int(lifetime - (float(age[0]) if age else 0)))


def _seconds_until(date: str, headers: Mapping[str, str], now: float) -> float | None:
    # Measured from the server's own Date, since its clock may differ from ours.
    moment = http_date(date)
    return None if moment is None else max(0, moment - (http_date(headers.get("date", "")) or now))


def http_date(text: str) -> int | None:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
