"""What is known of a feed between polls, and when it is polled next."""

from collections.abc import Iterable
from dataclasses import dataclass

from nextpoll.times import DAY, HOUR, MINUTE, WEEK, duration
from nextpoll.weeks import hour_of_week

NOT_POLLED_YET = "it has not been polled yet"
_FIRST_RETRY = 10 * MINUTE
_SHORTEST_AFTER_GAP = 10 * MINUTE
_RELAXATION = 1.1
_POLLS_BETWEEN_REREADS = 10
_SECONDS_BETWEEN_REREADS = 3 * DAY


@dataclass(slots=True)
class Schedule:
    """A row of the table ``schedules``, which explains the fields."""

    feed_key: int
    dataset: str
    platform: str
    server: str
    next_poll_at: int | None
    reason: str = NOT_POLLED_YET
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
    poll_again: str | None = None
    post_count: int | None = None
    capacity: int = 0

    def needs_reread(self, now: int) -> bool:
        """Tell whether to ask unconditionally, and to read on into what is known already."""
        is_time = now - self.reread_at >= _SECONDS_BETWEEN_REREADS
        return is_time or self.polls_since_reread + 1 >= _POLLS_BETWEEN_REREADS

    def plan(self, at: int, reason: str) -> None:
        self.next_poll_at = self.planned_at = at
        self.reason = reason

    def plan_after_success(
        self, now: int, asked: int, fresh: int, safety_net: int, is_streamed: bool = False
    ) -> None:
        """Plan from the interval that the policy ``asked`` for, and how long it stays ``fresh``."""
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
        if is_streamed and safety_net > seconds:
            seconds, reason = safety_net, "a stream brings its posts, and polls are a safety net"
        if fresh > seconds:
            seconds, reason = fresh, f"its publisher asks readers to wait {duration(fresh)}"
        allowed = first_allowed(now + seconds, int(self.skipped_hours, 16))
        if allowed > now + seconds:
            reason = "its publisher asks readers to skip the hours before"
        self.plan(allowed, reason)

    def plan_after_failure(self, now: int, error: str, may_be_outage: bool) -> None:
        """Wait twice as long after each failure, up to a day or the interval that the user set.

        A failure that our own network may have caused is not held against the feed. It is tried
        again soon, so that polling is back within minutes of the network.
        """
        self.polled_at, self.error = now, error
        if may_be_outage:
            self.failures = max(self.failures, 1)
            self.plan(now + self._backoff(1), "it could not be reached, and is tried again soon")
            return
        self.failures += 1
        times = "once" if self.failures == 1 else f"{self.failures} times in a row"
        reason = f"it failed {times}, and is tried less often meanwhile"
        self.plan(now + self._backoff(self.failures), reason)

    def plan_after_absence(self, now: int, state: str, absences_before: int) -> None:
        """Ask for an account again after an hour, and then ever less often, down to once a week."""
        self.failures, self.error = absences_before + 1, f"the account is {state}"
        seconds = ever_longer_wait(absences_before)
        self.plan(now + seconds, f"{self.error}, and is asked again after {duration(seconds)}")

    def plan_after_refusal(self, now: int, error: str, until: int) -> None:
        """Wait as long as the server said, and longer if it keeps refusing."""
        self.polled_at, self.error, self.held_until = now, error, until
        self.failures += 1
        patience = self._backoff(self.failures) if self.failures > 2 else 1
        self.plan(max(until, now + patience), "its server asked us to wait")

    def _backoff(self, failures: int) -> int:
        longest = min(max(self.fixed_seconds or DAY, _FIRST_RETRY), DAY)
        seconds = min(_FIRST_RETRY << min(failures - 1, 10), longest)
        # Feeds that failed together should not all return together.
        return seconds - seconds * (self.feed_key * 37 % 100) // 1000

    def release(self, now: int) -> None:
        """End a poller's hold on the feed, and heed a request for a poll that came meanwhile."""
        if self.poll_again and self.held_until <= now < (self.next_poll_at or 0):
            self.next_poll_at, self.reason = now, self.poll_again
        self.holder = self.poll_again = None

    def delays_of(self, times: Iterable[int | None], now: int) -> list[int]:
        """Return how late new posts are. A first poll's have no delay, nor have backdated ones."""
        since = now + 1 if self.succeeded_at is None else self.succeeded_at - DAY
        return [now - time for time in times if time is not None and since <= time <= now]

    def note_gap(self, elapsed: int) -> None:
        self.longest_seconds = max(_SHORTEST_AFTER_GAP, min(self.longest_seconds, elapsed) // 2)

    def note_window(self, shown: int, was_gap: bool) -> None:
        """Take the size of a feed that drops old posts. Only a gap shows that it has shrunk."""
        self.capacity = shown if was_gap else max(self.capacity, shown)

    def note_no_gap(self) -> None:
        self.longest_seconds = min(WEEK, int(self.longest_seconds * _RELAXATION))


def first_allowed(time: int, skipped_hours: int) -> int:
    """Return the first time outside the skipped hours of the week, unless all are skipped."""
    for ahead in range(WEEK // HOUR):
        if not skipped_hours >> hour_of_week(time + ahead * HOUR) & 1:
            return (time // HOUR + ahead) * HOUR if ahead else time
    return time


def ever_longer_wait(waits_before: int) -> int:
    """Return an hour at first, and then four times as long each time, up to a week."""
    return min(HOUR << 2 * min(waits_before, 4), WEEK)
