"""Intervals from the mean gap of the newest posts."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import (
    CONSTANTS,
    SHORTEST_INTERVAL,
    UNINFORMED_INTERVAL,
    WINDOW,
    Policy,
)


def lru(count: int) -> Policy:
    description = f"The mean gap of the newest {count} posts."
    return Policy(f"lru-{count}", description, _lru, np.array([float(count)]))


def moving_average() -> Policy:
    return Policy("moving-average", "The mean gap of the newest window of posts.", _moving_average)


def mavsync() -> Policy:
    description = "The window's mean gap, counted from the newest post instead of from the poll."
    return Policy("mavsync", description, _mavsync)


@compiled_in_place
def _mean_gap(posts: Ints, known: int, wanted: float) -> float:
    count = min(max(int(wanted), 2), known)
    if count < 2:
        return UNINFORMED_INTERVAL
    return float((posts[known - 1] - posts[known - count]) / (count - 1))


@compiled_in_place
def _lru(parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int) -> float:
    return _mean_gap(posts, known, parameters[CONSTANTS])


@compiled_in_place
def _moving_average(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    return _mean_gap(posts, known, parameters[WINDOW])


@compiled_in_place
def _mavsync(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    if known < 2:
        return UNINFORMED_INTERVAL
    synchronised = posts[known - 1] + _mean_gap(posts, known, parameters[WINDOW]) - now
    if synchronised >= SHORTEST_INTERVAL:
        return float(synchronised)
    # The expected post is overdue. Staying synchronised would poll at the lower bound until it
    # comes, so swap the window's oldest post for a virtual one now.
    count = min(max(int(parameters[WINDOW]), 2), known)
    return float((now - posts[known - count + 1]) / (count - 1))
