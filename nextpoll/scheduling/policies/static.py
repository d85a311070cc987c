"""Intervals that never change."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import CONSTANTS, UNINFORMED_INTERVAL, Policy
from nextpoll.times import duration


def fixed(name: str, interval_seconds: float) -> Policy:
    description = f"Every {duration(interval_seconds)}."
    return Policy(name, description, _fixed, np.array([float(interval_seconds)]))


def static_average() -> Policy:
    description = "The mean gap of the posts known at the start, never updated."
    return Policy("static-average", description, _first_average, state_size=1)


@compiled_in_place
def _fixed(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    return float(parameters[CONSTANTS])


@compiled_in_place
def _first_average(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    if state[0] == 0:
        if known < 2:
            return UNINFORMED_INTERVAL
        state[0] = max(1.0, (posts[known - 1] - posts[0]) / (known - 1))
    return float(state[0])
