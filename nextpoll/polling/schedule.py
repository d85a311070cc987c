"""What is known of a feed between polls, and when it is polled next."""

from dataclasses import dataclass

from nextpoll.times import DAY, HOUR, MINUTE, WEEK, duration

SHORTEST_FIXED_INTERVAL = MINUTE
_FIRST_RETRY = 10 * MINUTE
_SHORTEST_AFTER_GAP = 10 * MINUTE
_RELAXATION = 1.1
_POLLS_BETWEEN_REREADS = 10
_SECONDS_BETWEEN_REREADS = 3 * DAY
_FIRST_MONDAY = 4 * DAY


@dataclass(slots=True)
class Schedule:
    """A row of the table ``schedules``, which explains the fields."""

    feed_key: int
    dataset: str
    platform: str
    server: str
    next_poll_at: int | None
    reason: str = "it has not been polled yet"
    holder: str | None = None
    planned_at: int | None = None
    polled_at: int | None = None
    succeeded_at: int | None = None
    held_until: int = 0
    failures: int = 0
    error: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    since_id: str | None = None
    validators_lie: bool = False
    reread_at: int = 0
    polls_since_reread: int = 0
    known_key: int | None = None
    walk: str | None = None
    ttl_seconds: int = 0
    skipped_hours: str = "0"
    longest_seconds: int = WEEK
    pushed_until: int = 0
    posts_per_day: float = 1.0
    policy: str | None = None
    fixed_policy: str | None = None
    fixed_seconds: int | None = None
    weight: float = 1.0

    def needs_reread(self, now: int) -> bool:
        """Whether to ask unconditionally, and to read on into what is known already."""
        is_time = now - self.reread_at >= _SECONDS_BETWEEN_REREADS
        return is_time or self.polls_since_reread + 1 >= _POLLS_BETWEEN_REREADS

    def plan(self, at: int, reason: str) -> None:
        self.next_poll_at = self.planned_at = at
        self.reason = reason

    def plan_after_success(self, now: int, asked: int, fresh: int, safety_net: int) -> None:
        """The policy ``asked`` for an interval; the server says that it is ``fresh`` so long."""
        self.succeeded_at, self.failures, self.error = now, 0, None
        if self.fixed_seconds:
            reason = f"you set its interval to {duration(self.fixed_seconds)}"
            self.plan(now + self.fixed_seconds, reason)
            return
        seconds, reason = asked, f"its policy, {self.policy}, chose to wait {duration(asked)}"
        if seconds > self.longest_seconds:
            seconds = self.longest_seconds
            reason = f"posts may have been missed before, so it waits only {duration(seconds)}"
        if (covered := min(safety_net, self.pushed_until - now)) > seconds:
            seconds, reason = covered, "its hub pushes new posts, and polls are only a safety net"
        if fresh > seconds:
            seconds, reason = fresh, f"its publisher asks readers to wait {duration(fresh)}"
        allowed = first_allowed(now + seconds, int(self.skipped_hours, 16))
        if allowed > now + seconds:
            reason = "its publisher asks readers to skip the hours before"
        self.plan(allowed, reason)

    def plan_after_failure(self, now: int, error: str, not_before: int | None = None) -> None:
        """Wait twice as long each time, up to a day, or as long as the server said."""
        self.failures, self.error = self.failures + 1, error
        if not_before is not None:
            self.held_until = not_before
            patience = self._backoff() if self.failures > 2 else 1
            self.plan(max(not_before, now + patience), "its server asked us to wait")
            return
        times = "once" if self.failures == 1 else f"{self.failures} times in a row"
        self.plan(now + self._backoff(), f"it failed {times}, and is tried less often meanwhile")

    def _backoff(self) -> int:
        seconds = min(_FIRST_RETRY << min(self.failures - 1, 10), DAY)
        # Feeds that failed together should not all return together.
        return seconds - seconds * (self.feed_key * 37 % 100) // 1000

    def note_gap(self, elapsed: int) -> None:
        self.longest_seconds = max(_SHORTEST_AFTER_GAP, min(self.longest_seconds, elapsed) // 2)

    def note_no_gap(self) -> None:
        self.longest_seconds = min(WEEK, int(self.longest_seconds * _RELAXATION))


def first_allowed(time: int, skipped_hours: int) -> int:
    """``skipped_hours`` has a bit per hour of the week. Skipping them all is ignored."""
    for ahead in range(WEEK // HOUR):
        if not skipped_hours >> ((time - _FIRST_MONDAY) // HOUR + ahead) % (WEEK // HOUR) & 1:
            return (time // HOUR + ahead) * HOUR if ahead else time
    return time
