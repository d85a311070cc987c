"""What an alert looks for, and when that has happened."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from itertools import pairwise

from nextpoll.errors import NextpollError
from nextpoll.holds import CLOCK_SLACK_SECONDS
from nextpoll.polling.health import FAILURES_OF_NOTE
from nextpoll.times import DAY, HOUR, MINUTE, WEEK, duration, duration_seconds

LONGEST_NAME = 100
MOST_ALERTS = 10_000
# No feed waits longer than a week for its poll, so what arrives later than this is history.
OLDEST_NEWS_SECONDS = WEEK + DAY
# A feed's silence is measured against this much of its past, which must have enough posts.
SILENCE_LOOK_BACK = 30 * DAY
FEWEST_POSTS_BEFORE_SILENCE = 10
SHORTEST_SILENCE = 6 * HOUR
SILENCE_FACTOR = 2
# An alert may send this many messages in a row, and earns another in each such time.
_BURST, _SECONDS_PER_MESSAGE = 10, 5 * MINUTE
PACING_LOOK_BACK = 6 * HOUR


class AlertKind(StrEnum):
    MATCH = "match"
    JUMP = "jump"
    STORY = "story"
    FAILING = "failing"
    SILENT = "silent"

    @property
    def is_about_feeds(self) -> bool:
        return self in (AlertKind.FAILING, AlertKind.SILENT)


@dataclass(frozen=True)
class AlertRule:
    """``channel`` is the name of an environment variable, or empty to send nothing.

    ``feed`` is a feed's id. A count jumps, or a story takes off, with ``at_least`` so many posts
    within ``window_seconds``, if that is ``factor`` times what is usual.
    """

    kind: AlertKind = AlertKind.MATCH
    query: str = ""
    tags: tuple[str, ...] = ()
    feed: str = ""
    channel: str = ""
    digest_seconds: int = 0
    window_seconds: int = HOUR
    at_least: int = 5
    factor: float = 3.0

    def check(self) -> None:
        if self.kind is AlertKind.MATCH and not (self.query or self.tags or self.feed):
            raise NextpollError("The alert has nothing to look for. Give it a query, tag or feed.")
        if self.kind.is_about_feeds and self.query:
            raise NextpollError("An alert on feeds takes no query. Choose the feeds by a tag.")
        if not 1 <= self.at_least <= 10**6:
            raise NextpollError("The least number of posts is out of range. Use 1 to 1,000,000.")
        if not (math.isfinite(self.factor) and 1 <= self.factor <= 1000):
            raise NextpollError("The factor is out of range. Use 1 to 1000.")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "AlertRule":
        values = json.loads(text)
        return cls(**values | {"kind": AlertKind(values["kind"]), "tags": tuple(values["tags"])})

    def described(self) -> str:
        """Say what sets it off, as in "a post matches flood"."""
        matching = f" matching {self.query}" if self.query else ""
        rise = (
            f"at least {self.at_least:,} posts{matching} in {duration(self.window_seconds)}, "
            f"{self.factor:g} times"
        )
        what = {
            AlertKind.MATCH: f"a post matches {self.query}" if self.query else "a post arrives",
            AlertKind.JUMP: f"there are {rise} the usual number",
            AlertKind.STORY: f"a story gets {rise} as many as before",
            AlertKind.FAILING: f"a feed fails {FAILURES_OF_NOTE} times in a row",
            AlertKind.SILENT: "a feed falls unusually silent",
        }[self.kind]
        places = [*[self.feed] * bool(self.feed), *[" or ".join(self.tags)] * bool(self.tags)]
        return what + "".join(f", in {place}" for place in places)

    def has_risen(self, count: int, usual: float) -> bool:
        return count >= self.at_least and count >= self.factor * usual


def checked_alert_name(name: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise NextpollError(f"An alert needs a name. Use 1 to {LONGEST_NAME} printable characters.")
    return name


def digest_seconds(text: str) -> int:
    """Read how often a digest is sent. An empty text asks for none."""
    text = {"hourly": "1h", "daily": "1d", "weekly": "7d"}.get(text.strip().lower(), text)
    return _seconds(text, "the time between digests", WEEK) if text.strip() else 0


def window_seconds(text: str) -> int:
    return _seconds(text, "the time in which posts are counted", DAY)


def _seconds(text: str, what: str, longest: int) -> int:
    if not MINUTE <= (seconds := duration_seconds(text) or 0) <= longest:
        raise NextpollError(
            f"{text[:40]!r} cannot be {what}. Choose from 1m to {duration(longest)}."
        )
    return seconds


def is_variable_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w{0,199}", text, re.ASCII))


def is_news(at: int, seen_at: int, since: int, is_dated: bool, is_first_look: bool) -> bool:
    """Tell whether a post with the effective time ``at`` appeared after an alert began to watch.

    What a feed shows at its first poll counts only if its date says so. Later posts may be dated
    a little earlier, since clocks differ and caches hold posts back.
    """
    if seen_at - at > OLDEST_NEWS_SECONDS:
        return False
    if is_first_look:
        return is_dated and at >= since
    return at >= since - CLOCK_SLACK_SECONDS


def usual_count(earlier_windows: Sequence[int], per_day: int) -> float:
    """Return the mean of the past windows, or of those at this time of day if that is more.

    The counts are of the windows before the present one, the latest first.
    """
    same_time = earlier_windows[per_day - 1 :: per_day]
    return max(sum(each) / max(len(each), 1) for each in (earlier_windows, same_time))


def unusual_silence(times: Sequence[int], polled_at: int) -> tuple[int, int] | None:
    """Return a feed's silence and its longest earlier one, if the present one is far longer.

    ``times`` are those of its posts, rising. A silence is known only up to the last good poll.
    """
    recent = [time for time in times if time >= times[-1] - SILENCE_LOOK_BACK]
    if len(recent) < FEWEST_POSTS_BEFORE_SILENCE:
        return None
    silence, longest = polled_at - recent[-1], max(b - a for a, b in pairwise(recent))
    # A feed that has been seen for less than a day has not shown its nights yet.
    least = SHORTEST_SILENCE if recent[-1] - recent[0] >= DAY else DAY
    return (silence, longest) if silence > max(least, SILENCE_FACTOR * longest) else None


def is_time_to_tell(rule: AlertRule, waiting_since: int, earlier: Sequence[int], now: int) -> bool:
    """Tell whether what waits goes out now. ``earlier`` are the rising times of recent messages."""
    if every := rule.digest_seconds:
        return now // every != waiting_since // every
    paid_until = 0
    for time in earlier:
        paid_until = max(paid_until, min(time, now)) + _SECONDS_PER_MESSAGE
    return paid_until - now <= (_BURST - 1) * _SECONDS_PER_MESSAGE
