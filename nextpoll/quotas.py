"""What a platform allows, what it says is left, and how long work takes within that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from nextpoll.times import DAY

_MICRODOLLARS = 1_000_000
# The server counts a request when it arrives, a little after we do.
_TRANSIT_SECONDS = 2
_MOST_OVERTAKEN = 8


@dataclass(frozen=True, slots=True)
class Limit:
    """Allows ``requests`` in any ``window_seconds``, or with ``zone`` in each day of that zone.

    Unless it is ``firm``, it gives way to what the server says is left.
    """

    bucket: str
    requests: int
    window_seconds: int
    zone: str | None = None
    firm: bool = False

    def frees_at(self, sent_at: float) -> int:
        """Return when a request sent at that time stops counting."""
        if self.zone:
            return day_bounds(sent_at, self.zone)[1]
        return math.ceil(sent_at + self.window_seconds + _TRANSIT_SECONDS)


@dataclass(frozen=True, slots=True)
class Allowance:
    """The server's word: ``remaining`` more requests in the bucket until ``reset_at``."""

    bucket: str
    remaining: int
    reset_at: float


@dataclass(slots=True)
class Bucket:
    """What is known of one limit, for one server and credential."""

    allowed: int = 0
    sent: int = 0
    # The number of the latest request whose response said what is left.
    reported: int = 0
    unanswered: int = 0
    remaining: int | None = None
    reset_at: float = 0
    blocked_until: float = 0

    def take(self) -> int:
        """Count a request, and return its number."""
        self.sent += 1
        self.unanswered += 1
        if self.remaining is not None:
            self.remaining -= 1
        return self.sent

    def give_back(self) -> None:
        """Take back a request that was counted but never sent."""
        self.unanswered = max(0, self.unanswered - 1)
        if self.remaining is not None:
            self.remaining += 1

    def forget_after(self, latest: float) -> bool:
        """Drop the waits that end after this time, as a wrong clock set them. Say if any did."""
        is_wrong = max(self.reset_at, self.blocked_until) > latest
        if is_wrong:
            self.reset_at = self.blocked_until = 0
        return is_wrong

    def hear(self, allowance: Allowance, number: int) -> None:
        """Note what the response to request ``number`` said. It may not know of those under way."""
        self.unanswered = max(0, self.unanswered - 1)
        if self.remaining is None:
            # A new window forgets requests whose answer will never come. Those just before this
            # one may only have been overtaken by it.
            overtaken = min(max(0, number - self.reported - 1), _MOST_OVERTAKEN)
            self.unanswered = min(self.unanswered, self.sent - number + overtaken)
        remaining = allowance.remaining - self.unanswered
        is_latest = number > self.reported
        # Within a window nothing comes free, so a higher figure is only an older one.
        if self.remaining is not None and not (is_latest and allowance.reset_at != self.reset_at):
            self.remaining = min(self.remaining, remaining)
        else:
            self.remaining, self.reset_at = remaining, allowance.reset_at
        self.reported = max(self.reported, number)


def day_bounds(moment: float, zone: str) -> tuple[int, int]:
    """Return the midnights around a moment, 23 or 25 hours apart when the clocks change."""
    start = datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    return int(start.timestamp()), int((start + timedelta(days=1)).timestamp())


def period_bounds(moment: float, period: str) -> tuple[int, float]:
    """Return the UTC "day" or "month" around a moment, or all time for "ever"."""
    if period == "ever":
        return 0, math.inf
    if period == "day":
        return day_bounds(moment, "UTC")
    today = datetime.fromtimestamp(moment, UTC)
    start = datetime(today.year, today.month, 1, tzinfo=UTC)
    return int(start.timestamp()), (start + timedelta(days=31)).replace(day=1).timestamp()


def days_needed(calls: Mapping[Limit, int]) -> float:
    """Return the days of quota that these calls use up, under the limit that binds most."""
    seconds = (count / limit.requests * limit.window_seconds for limit, count in calls.items())
    return max(seconds, default=0) / DAY


def microdollars(amount: float) -> int:
    return round(amount * _MICRODOLLARS)


def dollars(amount: int) -> float:
    return amount / _MICRODOLLARS
