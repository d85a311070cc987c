"""Holds a budget of requests by adjusting the price of a poll."""

import math
from dataclasses import dataclass

from nextpoll.times import DAY

# Spending goes as one over the price's square root. For that, these gains damp the loop
# critically with a time constant of two days.
_PROPORTIONAL_GAIN = 2.0
_INTEGRAL_GAIN_PER_DAY = 0.5
# Busy weekdays run up a debt of about this many days, which the weekend pays back. A price that
# fought it would add a twentieth to the delay, so smaller debts hardly count.
_USUAL_DEBT_DAYS = 0.7
_MOST_DEBT_DAYS = 2.0
_LOG_PRICE_RANGE = (math.log(0.1), math.log(1e8))


@dataclass(slots=True)
class Budget:
    """A budget. ``debt_days`` is what was spent beyond it, in days of it."""

    polls_per_feed_day: float
    log_price: float
    debt_days: float = 0.0

    @property
    def price(self) -> float:
        return math.exp(self.log_price + _PROPORTIONAL_GAIN * self._pressing_days)

    @property
    def _pressing_days(self) -> float:
        return self.debt_days**3 / (self.debt_days**2 + _USUAL_DEBT_DAYS**2)

    def change_to(self, polls_per_feed_day: float) -> None:
        self.log_price += 2 * math.log(self.polls_per_feed_day / polls_per_feed_day)
        self.polls_per_feed_day = polls_per_feed_day

    def make_room(self, feeds: int) -> None:
        """Spread the debt of these feeds over one more."""
        self.debt_days *= feeds / (feeds + 1)

    def book(self, requests: int, covered_seconds: int, feeds: int) -> None:
        """Account for requests that took care of feeds for ``covered_seconds`` in all.

        Budget is earned by these and not by the clock, so downtime saves up no burst.
        """
        days = covered_seconds / DAY / feeds
        debt = self.debt_days + requests / (self.polls_per_feed_day * feeds) - days
        self.debt_days = min(max(debt, -_MOST_DEBT_DAYS), _MOST_DEBT_DAYS)
        low, high = _LOG_PRICE_RANGE
        drift = _INTEGRAL_GAIN_PER_DAY * self._pressing_days * min(max(days, 0), 1)
        self.log_price = min(max(self.log_price + drift, low), high)
