"""Summer time moves people's posts by an hour in UTC, since they keep their local hours."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import kernel
from nextpoll.scheduling.histories import Histories
from nextpoll.times import DAY, HOUR

# Summer time starts and ends on the first Sunday from this many days after 1 March.
NEVER = (0, 0)
NORTH_AMERICA = (7, 245)
EUROPE = (24, 238)
AUSTRALIA = (214, 31)

# Years are counted from a 1 March after a leap day, so that each leap day ends a year.
_DAYS_SINCE_MARCH_1968 = 671
_FOUR_YEARS = 1461
_HALF_HOURS = 48
# A rule must beat having none by this factor.
_CLEAR_GAIN = 0.999


def local(rule: Floats, time: int) -> int:
    """Return the time, an hour later in summer. As plain Python, it takes an array too."""
    day = (time - 4 * HOUR) // DAY + _DAYS_SINCE_MARCH_1968
    march = (4 * day + 3) // _FOUR_YEARS * _FOUR_YEARS // 4
    since_march = day - (day + 5) % 7 - march  # Of the latest Sunday.
    summer: bool = (since_march >= rule[0]) ^ (since_march >= rule[1]) ^ (rule[0] > rule[1])
    return time + HOUR * summer


local_time = kernel(local)


def local_times(rule: Floats, times: Ints) -> Ints:
    return np.asarray(local(rule, times))  # type: ignore[arg-type]


def best_rule(base: Histories) -> Floats:
    """Return the rule under which the feeds' days are sharpest, and so cheapest to poll."""
    rules = np.array([NEVER, NORTH_AMERICA, EUROPE, AUSTRALIA], float)
    first_bin = np.repeat(np.arange(len(base)) * _HALF_HOURS, base.post_counts)
    costs = []
    for rule in rules:
        half_hour = local_times(rule, base.times) % DAY * _HALF_HOURS // DAY
        costs.append(np.sqrt(np.bincount(first_bin + half_hour)).sum())
    costs[0] *= _CLEAR_GAIN
    return np.asarray(rules[np.argmin(costs)])
