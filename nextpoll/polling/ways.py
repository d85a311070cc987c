"""The ways in which a feed can be watched, and how each is doing."""

from dataclasses import dataclass
from enum import StrEnum

from nextpoll.polling.schedule import ever_longer_wait
from nextpoll.times import MINUTE

# A stream that has been silent or away for this long no longer stands in for polls.
STREAM_LAPSE_SECONDS = 5 * MINUTE
_TRIES_BEFORE_GIVING_UP = 4


class Way(StrEnum):
    POLLED = "polled"
    PROBED = "probed"
    PUSHED = "pushed"
    STREAMED = "streamed"


@dataclass(slots=True)
class ProbeGroup:
    """A row of the table ``probe_groups``, which explains the fields."""

    key: int
    dataset: str
    platform: str
    base_url: str
    server: str
    members: int
    discount: float = 1.0
    judged: float = 0.0
    missed: float = 0.0
    judged_at: float = 0.0
    next_probe_at: int | None = None
    probed_at: int | None = None
    failures: int = 0
    error: str | None = None
    given_up_until: int = 0

    def note_failure(self, now: int, error: str, may_pass: bool) -> bool:
        """Plan the next try, and say whether to poll meanwhile: for an hour, and ever longer."""
        self.error = error
        self.failures = max(self.failures + 1, 0 if may_pass else _TRIES_BEFORE_GIVING_UP)
        if (beyond := self.failures - _TRIES_BEFORE_GIVING_UP) < 0:
            self.next_probe_at = now + (MINUTE << self.failures - 1)
            return False
        self.given_up_until = now + ever_longer_wait(beyond)
        self.next_probe_at = None
        return True


@dataclass(frozen=True, slots=True)
class WayDay:
    """The feeds that are watched in one way, and that way's last 24 hours."""

    way: str
    feeds: int
    requests: int
    new_posts: int
    mean_delay_seconds: float | None


@dataclass(frozen=True, slots=True)
class ProbeStatus:
    """A server's probes. They are taken to miss ``missed_share`` of its posts."""

    server: str
    feeds: int
    probed_feeds: int
    missed_share: float
    probed_at: int | None
    next_probe_at: int | None
    # If they have been given up, when they are tried again.
    resumes_at: int | None
    error: str | None


@dataclass(frozen=True, slots=True)
class StreamStatus:
    platform: str
    url: str
    is_live: bool
    live_at: int | None
    error: str | None
