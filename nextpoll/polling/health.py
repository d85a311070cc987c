"""How a dataset's polling is doing, and one feed's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.plurals import counted
from nextpoll.polling.ways import ProbeStatus, StreamStatus, WayDay
from nextpoll.times import duration, iso

# A feed keeps failing once so many polls in a row have failed.
FAILURES_OF_NOTE = 3


@dataclass(frozen=True, slots=True)
class PlatformDay:
    """The last 24 hours on one platform. ``budget`` is in requests per feed per day."""

    platform: str
    feeds: int
    requests: int
    failed: int
    new_posts: int
    timed_posts: int
    total_delay_seconds: int
    budget: float | None
    price_seconds: float | None


@dataclass(frozen=True, slots=True)
class Failing:
    feed_id: str
    failures: int
    error: str
    next_poll_at: int


@dataclass(frozen=True, slots=True)
class Noted:
    """What was skipped, repaired or assumed when a feed was last read."""

    feed_id: str
    notes: Sequence[str]


@dataclass(frozen=True, slots=True)
class Gap:
    """A span in which a feed's posts may have been missed."""

    feed_id: str
    start_at: int
    end_at: int
    reason: str


@dataclass(frozen=True, slots=True)
class HeldServer:
    server: str
    resumes_at: int
    reason: str


@dataclass(frozen=True, slots=True)
class Quota:
    platform: str
    scope: str
    bucket: str
    allowed: int
    used: int
    remaining: int
    # When more will be left; None while nothing is used.
    resets_at: float | None


@dataclass(frozen=True, slots=True)
class Health:
    """A dataset's polling. ``failing`` lists only the worst feeds, and ``gaps`` the latest."""

    dataset: str
    checked_at: int
    feeds_by_state: Mapping[str, int]
    scheduled: int
    due: int
    pushed: int
    pollers: int
    next_poll_at: int | None
    succeeded_at: int | None
    platforms: Sequence[PlatformDay]
    predicted_delay_seconds: float | None
    quotas: Sequence[Quota]
    held_servers: Sequence[HeldServer]
    failing_count: int
    failing: Sequence[Failing]
    gap_count: int
    gaps: Sequence[Gap]
    plan_problem: str | None = None
    # How many articles are in each state, and the requests that they have cost.
    articles: Mapping[str, int] = field(default_factory=dict)
    noted_count: int = 0
    noted: Sequence[Noted] = ()
    # How many of the failing feeds have failed ``FAILURES_OF_NOTE`` times in a row.
    keep_failing: int = 0
    ways: Sequence[WayDay] = ()
    probes: Sequence[ProbeStatus] = ()
    streams: Sequence[StreamStatus] = ()

    @property
    def trouble(self) -> str | None:
        """Say what is amiss although collection may be running."""
        if not self.keep_failing:
            return None
        keep = "keeps" if self.keep_failing == 1 else "keep"
        return f"{counted(self.keep_failing, 'feed')} {keep} failing."

    @property
    def measured_delay_seconds(self) -> float | None:
        posts = sum(day.timed_posts for day in self.platforms)
        return sum(day.total_delay_seconds for day in self.platforms) / posts if posts else None

    def stoppage(self, stall_seconds: float) -> str | None:
        """Say why collection counts as stopped, or None while it runs or has nothing to do."""
        if self.succeeded_at and self.succeeded_at > self.checked_at + CLOCK_SLACK_SECONDS:
            return (
                f"Feeds of {self.dataset} were polled at {iso(self.succeeded_at)}, which is yet "
                "to come: a clock is or was wrong. A poller plans them anew within a minute."
            )
        since = self.checked_at - stall_seconds
        if self.next_poll_at is None or (self.succeeded_at or 0) > since:
            return None
        last = f"The last good poll was at {iso(self.succeeded_at)}." if self.succeeded_at else ""
        if self.failing_count == self.scheduled:
            return f"Every feed of {self.dataset} is failing. {last}".strip()
        if self.next_poll_at < since:
            late = duration(self.checked_at - self.next_poll_at)
            return f"Feeds of {self.dataset} have been due for {late}. {last}".strip()
        return None


@dataclass(frozen=True, slots=True)
class FeedStatus:
    feed_id: str
    title: str | None
    platform: str
    state: str
    source: str | None
    posts: int
    next_poll_at: int | None
    reason: str
    polled_at: int | None = None
    policy: str | None = None
    posts_per_day: float | None = None
    weight: float = 1.0
    failures: int = 0
    error: str | None = None
    push: str | None = None
    way: str | None = None
    tags: Sequence[str] = ()
    articles: Mapping[str, int] = field(default_factory=dict)
    gaps: Sequence[Gap] = ()
    notes: Sequence[str] = ()
