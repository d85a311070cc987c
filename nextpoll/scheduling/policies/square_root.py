"""Polls in proportion to the square root of the posting rate.

That is the optimum for steady Poisson feeds. The hourly form follows Sia and Cho (2007).
"""

import math

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policies.hourly import (
    FIRST_POST,
    HOURS,
    STATE_SIZE,
    TOTAL,
    count_posts,
    wait_for,
)
from nextpoll.scheduling.policy import PRICE, Policy, first_since
from nextpoll.times import DAY

_MEMORY = 30 * DAY
# After the hourly counts, the hourly form keeps their square roots, and the sum of those.
_ROOTS = STATE_SIZE
_ROOT_SUM = _ROOTS + HOURS


def steady() -> Policy:
    description = "The square-root rule, on the feed's rate over the last 30 days."
    return Policy("sqrt", description, _steady, state_size=STATE_SIZE, priced=True)


def hourly() -> Policy:
    description = "The square-root rule for each hour of the day, after Sia and Cho (2007)."
    return Policy("sqrt-hourly", description, _hourly, state_size=_ROOT_SUM + 1, priced=True)


@compiled_in_place
def _steady(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    if state[TOTAL] == 0 and state[FIRST_POST] == 0:
        state[FIRST_POST] = now  # Until there is a post, count the days of watching.
    count_posts(state, now, posts, known, fresh)
    recent = known - first_since(posts, known, now - _MEMORY)
    days = min(now - state[FIRST_POST], _MEMORY) / DAY
    return math.sqrt(2 * parameters[PRICE] * DAY * (days + 0.5) / (recent + 0.5))


@compiled_in_place
def _hourly(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    interval = _steady(parameters, state, now, posts, known, fresh)
    if fresh or state[_ROOT_SUM] == 0:
        state[_ROOT_SUM] = 0.0
        for hour in range(HOURS):
            state[_ROOTS + hour] = math.sqrt(state[hour] + 0.5)
            state[_ROOT_SUM] += state[_ROOTS + hour]
    # An hour with the mean count gets the steady interval.
    wanted = math.sqrt(state[TOTAL] / HOURS + 0.5) * interval * HOURS / DAY
    return wait_for(state, _ROOTS, state[_ROOT_SUM], now, wanted)
