"""The price of a request when feeds share probes: by a rough model, and by replay."""

from dataclasses import replace

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.pricing import checked_budget, price_for
from nextpoll.times import DAY

# Posts come in bursts, so that a post takes less than a fetch.
_FETCHES_PER_POST = 0.85
# At one price, the forecast polls about this much as often as the square-root rule.
_FORECAST_SHARE = 0.65


def discount(
    posts_per_day: Floats, places: Floats, missed: Floats, delivers: bool, budget: float
) -> float:
    """Estimate the price that spends a budget with probes, over the price that does without.

    Each feed shares probes with ``places`` others, and they miss the share ``missed`` of its posts.
    """
    alone = budget / np.sqrt(posts_per_day).mean()
    return float(alone / _eagerness(posts_per_day, places, missed, delivers, budget)) ** 2


def priced_in_batches(replay: BatchedReplay, budget: float) -> BatchedReplay:
    """Return the replay at the fixed price that spends ``budget`` requests per feed per day."""
    replay = replace(replay, budget=None)

    def spend(price: float) -> float:
        return totals(feed_sums(replay.at_price(price).outcome()))["polls_per_feed_day"]

    return replay.at_price(price_for(spend, checked_budget(budget), rough_price(replay, budget)))


def rough_price(replay: BatchedReplay, budget: float) -> float:
    """Estimate that price from the feeds' rates alone."""
    histories, batching = replay.histories, replay.batching
    spans = histories.times[histories.offsets[1:] - 1] - histories.times[histories.offsets[:-1]]
    days = spans / DAY + 1
    places = np.array(min(batching.size, len(histories)))
    rates = histories.post_counts / days
    eagerness = _eagerness(rates, places, np.array(0), batching.delivers, budget, days)
    return DAY / 2 * (_FORECAST_SHARE / eagerness) ** 2


def _eagerness(
    posts_per_day: Floats,
    places: Floats,
    missed: Floats,
    delivers: bool,
    budget: float,
    days: Floats | None = None,
) -> float:
    """Return the polls a day that a feed of one post a day would get, at the budget's price."""
    roots = np.sqrt(posts_per_day)
    looks = roots * (np.sqrt((1 - missed) / places) + np.sqrt(missed))
    fetches = _FETCHES_PER_POST * posts_per_day * (1 - missed) * (not delivers)
    low = budget / np.average(roots, weights=days)
    high = low * np.sqrt(places.max())
    for _ in range(12):
        middle = np.sqrt(low * high)
        spend = np.average(np.minimum(middle * roots, middle * looks + fetches), weights=days)
        low, high = (low, middle) if spend > budget else (middle, high)
    return float(low)
