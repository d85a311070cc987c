"""The default rules of three feed readers, re-implemented under the common bounds."""

import math

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import WINDOW, Policy, first_since
from nextpoll.times import DAY, HOUR, WEEK


def miniflux() -> Policy:
    description = "Miniflux's entry_frequency: the mean gap of last week's posts, at most a day."
    return Policy("miniflux", description, _miniflux)


def autottl() -> Policy:
    description = "FreshRSS's AutoTTL extension: the last 30 days' time per post, from 1 to 24 h."
    return Policy("autottl", description, _autottl)


def commafeed() -> Policy:
    description = "CommaFeed: half the mean gap, at most an hour; up to 4 h after a long silence."
    return Policy("commafeed", description, _commafeed)


@compiled_in_place
def _miniflux(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    # Miniflux schedules the next check before it stores what this one found, except at first.
    stored = known - fresh or known
    oldest = first_since(posts, stored, now - WEEK)
    count = stored - oldest
    if count < 2 or posts[stored - 1] == posts[oldest]:
        return float(DAY)
    weekly = math.ceil(WEEK * (count - 1) / (posts[stored - 1] - posts[oldest]))
    return float(min(DAY, WEEK / weekly))


@compiled_in_place
def _autottl(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    oldest = first_since(posts, known, now - 30 * DAY)
    if oldest == known:
        return float(DAY)
    return float(min(max((now - posts[oldest]) / (known - oldest), HOUR), DAY))


@compiled_in_place
def _commafeed(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    silence = now - posts[known - 1] if known else 0
    if silence > 30 * DAY:
        return 4.0 * HOUR
    if silence > 14 * DAY:
        return 2.0 * HOUR
    count = min(int(parameters[WINDOW]), known)
    if silence > WEEK or count < 2:
        return float(HOUR)
    return float(min(HOUR, (posts[known - 1] - posts[known - count]) / (count - 1) / 2))
