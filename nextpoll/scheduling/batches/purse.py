"""Holds a budget over a whole replay with batches, by adjusting the price as it goes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.times import DAY, WEEK

# Spending 1% too much so far raises the price by this many percent. The weeks to come count as
# spent rightly, so that the first days' rhythm does not move it.
_GAIN = 8.0
_LASTING_GAIN = 2.0
# Fetches of known changes hardly heed the price, so it climbs steeply beyond this excess.
_STEEP_EXCESS = 0.04
_WEEKS_TO_COME = 2
# Likewise, at least this share of the whole course counts, so that the first few feeds do not.
_LEAST_PROGRESS = 0.3
_MOST_LOG_CHANGE = 4.0
_LOG_PRICE_RANGE = (math.log(1e-3), math.log(1e9))


class Tally(NamedTuple):
    """What a replay has spent up to a time, and how many ``feeds`` it is then watching."""

    at: int
    requests: int
    feed_days: float
    feeds: int


class Course(NamedTuple):
    """How some feeds spent at a fixed price.

    At each time, ``shares`` has their mean spending so far, and ``progress`` their feed-days so
    far, each over its final value.
    """

    times: Floats
    shares: Floats
    progress: Floats

    @classmethod
    def of(cls, tallies: list[Tally]) -> "Course":
        times, requests, feed_days, _ = np.array([t for t in tallies if t.feed_days], float).T
        means = requests / feed_days
        return cls(times, means / means[-1], feed_days / feed_days[-1])

    def at(self, time: int) -> tuple[float, float]:
        """Return the share and the progress. Outside its period, a course says nothing."""
        share, progress = (np.interp(time, self.times, own, left=1) for own in self[1:])
        return float(share), float(progress)


@dataclass(slots=True)
class Purse:
    """Corrects the price for how the replayed feeds differ from those that it was found on.

    A price that followed every busy month would waste requests on the quiet ones. The purse
    therefore grows ever calmer, and lets spending run ahead or behind as far as the ``course`` of
    those other feeds did.
    """

    budget: float
    log_price: float
    course: Course | None = None
    earned: float = 0.0

    def price_after(self, tally: Tally) -> float:
        earned = self.budget * tally.feed_days
        share, progress = self.course.at(tally.at) if self.course else (1, 1)
        whole = earned * max(_LEAST_PROGRESS / progress, 1)
        whole += self.budget * max(tally.feeds, 1) * _WEEKS_TO_COME * WEEK / DAY
        excess = (tally.requests - share * earned) / whole
        change = _GAIN * excess + (excess / _STEEP_EXCESS) ** 3
        change = min(max(change, -_MOST_LOG_CHANGE), _MOST_LOG_CHANGE)
        lasting = _LASTING_GAIN * change * (earned - self.earned) / whole
        low, high = _LOG_PRICE_RANGE
        self.log_price, self.earned = min(max(self.log_price + lasting, low), high), earned
        return math.exp(self.log_price + change)
