"""Histogram policies that borrow the shape of the day from the base feeds.

The feed supplies only its volume. Its share of all posts is taken as its posts per day over the
base set's, so that nothing from its future is used.
"""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.policies.hourly import HOURS, STATE_SIZE, TOTAL, count_posts, wait_for
from nextpoll.scheduling.policy import CONSTANTS, UNINFORMED_INTERVAL, Policy
from nextpoll.times import HOUR

CLUSTERS = 12

# The constants are these two, then one or more profiles of 24 shares that sum to 1.
_THRESHOLD, _SWITCH, _PROFILES = CONSTANTS, CONSTANTS + 1, CONSTANTS + 2


def agghist(threshold: float) -> Policy:
    description = f"Until the base feeds' hourly rates, scaled to the feed, expect {threshold:g}."
    constants = _unfitted(threshold, switch=0.0)
    return Policy(f"agghist-{threshold:g}", description, _step, constants, STATE_SIZE, fit=_pooled)


def switching(threshold: float, switch: float) -> Policy:
    description = f"AggHist while posting hours per post exceed {switch:g}, then IndHist."
    name, constants = f"agghist-indhist-{threshold:g}", _unfitted(threshold, switch)
    return Policy(name, description, _step, constants, STATE_SIZE, fit=_pooled)


def clustered(threshold: float) -> Policy:
    description = f"As AggHist, with the nearest of {CLUSTERS} typical hourly profiles."
    name, constants = f"clusterhist-{threshold:g}", _unfitted(threshold, switch=0.0)
    return Policy(name, description, _step, constants, STATE_SIZE, fit=_centres)


def _unfitted(threshold: float, switch: float) -> Floats:
    return np.array([threshold, switch, *[1 / HOURS] * HOURS])


def _hourly_counts(base: Histories) -> Floats:
    return np.array([np.bincount(t // HOUR % HOURS, minlength=HOURS) for t in base], np.float64)


def _pooled(base: Histories, constants: Floats) -> Floats:
    counts = _hourly_counts(base).sum(axis=0)
    return np.concatenate([constants[:2], counts / counts.sum()])


def _centres(base: Histories, constants: Floats) -> Floats:
    from sklearn.cluster import KMeans

    counts = _hourly_counts(base)
    shares = counts / counts.sum(axis=1, keepdims=True)
    clusters = min(CLUSTERS, len(np.unique(shares, axis=0)))
    centres = KMeans(clusters, n_init=3, random_state=0).fit(shares).cluster_centers_
    # Rounded, because the last bits depend on the order in which threads add up.
    return np.concatenate([constants[:2], centres.round(9).clip(0).ravel()])


@compiled_in_place
def _step(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    days = count_posts(state, now, posts, known, fresh)
    total = state[TOTAL]
    if total == 0:
        return UNINFORMED_INTERVAL
    wanted = parameters[_THRESHOLD] * days
    posting_hours = 0
    for hour in range(HOURS):
        posting_hours += state[hour] > 0
    if posting_hours / total <= parameters[_SWITCH]:
        return wait_for(state, 0, total, now, wanted)
    nearest, least = _PROFILES, np.inf
    for at in range(_PROFILES, len(parameters), HOURS):
        distance = 0.0
        for hour in range(HOURS):
            distance += (parameters[at + hour] * total - state[hour]) ** 2
        if distance < least:
            nearest, least = at, distance
    return wait_for(parameters, nearest, 1.0, now, wanted / total)
