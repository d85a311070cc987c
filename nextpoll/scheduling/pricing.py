"""Finds the price of a poll at which a policy spends a budget."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

from nextpoll.arrays import Floats, Ints
from nextpoll.errors import NextpollError
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.policy import LONGEST_INTERVAL, SHORTEST_INTERVAL, Policy
from nextpoll.scheduling.replay import Overflow, replay
from nextpoll.times import DAY

DEFAULT_BUDGET = 6.0
SMALLEST_BUDGET = DAY / LONGEST_INTERVAL
LARGEST_BUDGET = DAY / SHORTEST_INTERVAL

_TOLERANCE = 0.005
_MOST_TRIES = 16
_LOG_PRICE_RANGE = (math.log(1e-6), math.log(1e12))


def checked_budget(budget: float) -> float:
    if not isinstance(budget, Real):
        raise NextpollError(f"The budget {budget!r} is no number. Give polls per feed per day.")
    if not SMALLEST_BUDGET <= budget <= LARGEST_BUDGET:
        raise NextpollError(
            f"A budget of {budget:g} polls per feed per day cannot be spent with intervals between "
            f"10 minutes and 7 days. Choose between {SMALLEST_BUDGET:.3f} and {LARGEST_BUDGET:g}."
        )
    return budget


def budget_per_feed(budget: float | None, total_budget: float | None, feed_count: int) -> float:
    """Return the budget per feed, from one so given, from a total per day, or by default."""
    if total_budget is None:
        return checked_budget(DEFAULT_BUDGET if budget is None else budget)
    if budget is not None:
        raise NextpollError("Both a budget per feed and a total budget are given. Keep one.")
    return checked_budget(total_budget / feed_count)


def priced(
    policy: Policy,
    histories: Histories,
    budget: float,
    *,
    overflow: Overflow = "none",
    weights: Floats | None = None,
    longest: Ints | None = None,
) -> Policy:
    """Return the policy at the price that spends ``budget`` polls per feed per day on these feeds.

    The search starts at the policy's present price. A policy without a price comes back as it is.
    """
    if not policy.priced:
        return policy

    def spend(price: float) -> float:
        tried = replace(policy, price=price)
        outcome = replay(tried, histories, overflow=overflow, weights=weights, longest=longest)
        return totals(feed_sums(outcome))["polls_per_feed_day"]

    return replace(policy, price=price_for(spend, checked_budget(budget), policy.price))


def price_for(spend: Callable[[float], float], budget: float, start: float) -> float:
    """Solve ``spend(price) = budget`` for a spend that falls with the price, or come closest.

    Spend goes about as one over the price's square root, so secant steps in logarithms need
    three or four replays. They fall back to bisection when they leave the bracket.
    """
    low, high = _LOG_PRICE_RANGE
    position, slope = math.log(start), -0.5
    tried: list[tuple[float, float]] = []
    for _ in range(_MOST_TRIES):
        excess = math.log(spend(math.exp(position)) / budget)
        if tried and position != tried[-1][0]:
            slope = min((excess - tried[-1][1]) / (position - tried[-1][0]), -0.02)
        tried.append((position, excess))
        if abs(excess) < _TOLERANCE:
            break
        low, high = (position, high) if excess > 0 else (low, position)
        position -= excess / slope
        if not low < position < high:
            position = (low + high) / 2
    return math.exp(min(tried, key=lambda pair: abs(pair[1]))[0])
