"""Sets what polling has cost and gained beside what a timer would have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nextpoll.times import DAY, HOUR


@dataclass
class DayTotals:
    """One platform's polling on one UTC day. The table ``poll_totals`` explains the fields."""

    platform: str
    day_at: int
    first_at: int
    last_at: int
    feeds: int = 0
    requests: int = 0
    failed: int = 0
    new_posts: int = 0
    timed_posts: int = 0
    delay_seconds: int = 0


@dataclass(frozen=True)
class Period:
    """Polling from ``day_at`` on. ``feed_seconds`` is the time watched, summed over the feeds."""

    day_at: int
    feed_seconds: int = 0
    requests: int = 0
    failed: int = 0
    new_posts: int = 0
    timed_posts: int = 0
    delay_seconds: int = 0

    def __add__(self, other: "Period") -> "Period":
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        return Period(**{**sums, "day_at": min(self.day_at, other.day_at)})

    @property
    def mean_delay_seconds(self) -> float | None:
        return self.delay_seconds / self.timed_posts if self.timed_posts else None

    @property
    def feed_days(self) -> float:
        return self.feed_seconds / DAY

    @property
    def hourly_requests(self) -> float:
        return self.feed_seconds / HOUR

    @property
    def timer_delay_seconds(self) -> float | None:
        """The mean delay of a timer that makes as many requests: half of its interval."""
        return self.feed_seconds / self.requests / 2 if self.requests else None

    @property
    def is_comparable(self) -> bool:
        """Whether the feeds were watched for longer than it takes to poll each a few times."""
        return self.hourly_requests >= 1 and self.feed_days * 1440 >= self.requests > 0


def daily_periods(totals: Iterable[DayTotals]) -> list[Period]:
    """Sum the platforms of each day. ``totals`` are in the order of time.

    A day that follows another is watched from where that one ended, also if cron starts the
    poller. Whole days without polling count for nothing, so they save no requests.
    """
    days: dict[int, Period] = {}
    previous: dict[str, DayTotals] = {}
    for each in totals:
        before = previous.get(each.platform)
        start = before.last_at if before and before.day_at == each.day_at - DAY else each.first_at
        if before and not each.feeds:  # A poller counts its feeds only now and then.
            each = replace(each, feeds=before.feeds)
        counts = (each.requests, each.failed, each.new_posts, each.timed_posts, each.delay_seconds)
        period = Period(each.day_at, each.feeds * (each.last_at - start), *counts)
        days[each.day_at] = days.get(each.day_at, Period(each.day_at)) + period
        previous[each.platform] = each
    return list(days.values())


def total_of(days: Sequence[Period]) -> Period | None:
    return sum(days[1:], days[0]) if days else None
