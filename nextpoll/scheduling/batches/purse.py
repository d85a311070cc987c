"""Holds a budget over a whole replay with batches, by adjusting the price as it goes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.times import DAY, WEEK

# Spending 1% too much so far raises the price by this many percent. The weeks to come count as
# spent rightly, so that the first days' rhythm does not move it.
_GAIN = 16.0
_LASTING_GAIN = 2.0
# Fetches of known changes hardly heed the price, so it climbs steeply beyond this excess.
_STEEP_EXCESS = 0.035
_WEEKS_TO_COME = 2
_MOST_LOG_CHANGE = 4.0
_LOG_PRICE_RANGE = (math.log(1e-3), math.log(1e9))


class Tally(NamedTuple):
    """What a replay has spent up to a time, and how many ``feeds`` it is then watching."""

    at: int
    requests: int
    feed_days: float
    feeds: int


class Course(NamedTuple):
    """How some feeds spent at a fixed price: their mean so far at each time, over the final one."""

    times: Floats
    shares: Floats

    @classmethod
    def of(cls, tallies: list[Tally]) -> "Course":
        times, requests, feed_days, _ = np.array([t for t in tallies if t.feed_days], float).T
        means = requests / feed_days
        return cls(times, means / means[-1])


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
        share = float(np.interp(tally.at, *self.course, left=1)) if self.course else 1
        whole = earned + self.budget * max(tally.feeds, 1) * _WEEKS_TO_COME * WEEK / DAY
        excess = (tally.requests - share * earned) / whole
        change = _GAIN * excess + (excess / _STEEP_EXCESS) ** 3
        change = min(max(change, -_MOST_LOG_CHANGE), _MOST_LOG_CHANGE)
        lasting = _LASTING_GAIN * change * (earned - self.earned) / whole
        low, high = _LOG_PRICE_RANGE
        self.log_price, self.earned = min(max(self.log_price + lasting, low), high), earned
        return math.exp(self.log_price + change)
