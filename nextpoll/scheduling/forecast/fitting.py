"""The policy's constants: the shipped ones, and the quick fit of the base feeds' profiles."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.forecast import shipped
from nextpoll.scheduling.forecast.layout import (
    DAY_KNOTS,
    HOUR_TICKS,
    KNOT_TICKS,
    MODEL,
    TICK_MARGIN,
    WEEK_HOURS,
    Record,
)
from nextpoll.scheduling.forecast.summer_time import best_rule, local_times
from nextpoll.scheduling.histories import Histories
from nextpoll.times import MINUTE

# Each profile is blended with a flat one that counts as this many posts in each of its bins.
_PRIOR_POSTS = 4.0


def model_of(constants: Floats) -> Record:
    """Return the constants by name. Changing the result changes them."""
    return constants.view(MODEL)[0]


def shipped_constants() -> Floats:
    """Return the constants for an unfitted policy, which favour no time of day or zone."""
    constants = np.ones(MODEL.itemsize // 8)
    model = model_of(constants)
    for part, fields in shipped.VALUES.items():
        for name, text in fields.items():
            model[part][name] = np.array(text.split(), float).reshape(np.shape(model[part][name]))
    return constants


def with_profiles(base: Histories, constants: Floats) -> Floats:
    """Return the constants with the base feeds' profiles, from which each new feed's own start."""
    summer = best_rule(base)
    ticks = (local_times(summer, base.times) - TICK_MARGIN) // MINUTE
    # A feed counts by the square root of its posts, as it does in the total delay.
    weights = np.repeat(np.maximum(base.post_counts, 1) ** -0.5, base.post_counts)
    weights *= len(weights) / max(weights.sum(), 1.0)
    hour = _smoothed_counts(ticks, weights, HOUR_TICKS, reach=1)
    day = _smoothed_counts((ticks + KNOT_TICKS // 2) // KNOT_TICKS, weights, DAY_KNOTS, reach=2)
    week = _smoothed_counts(ticks // HOUR_TICKS, weights, WEEK_HOURS, reach=3).reshape(7, 24)
    fitted = constants.copy()
    common = model_of(fitted)["common"]
    common["hour"], common["day"] = hour / hour.mean(), day / day.mean()
    common["week"] = (week / week.mean(axis=0)).ravel()
    common["summer"] = summer
    return fitted


def _smoothed_counts(places: Ints, weights: Floats, size: int, reach: int) -> Floats:
    counts = np.bincount(places % size, weights, size) + _PRIOR_POSTS
    shifted = [(reach - abs(shift)) * np.roll(counts, shift) for shift in range(1 - reach, reach)]
    return np.asarray(np.sum(shifted, axis=0))
