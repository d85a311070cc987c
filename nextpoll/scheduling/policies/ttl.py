"""Adaptive TTL: the longer a feed has been silent, the longer to wait."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import CONSTANTS, UNINFORMED_INTERVAL, Policy


def adaptive_ttl(factor: float) -> Policy:
    description = f"Adaptive TTL: {factor:g} times the age of the newest post."
    return Policy(f"ttl-{factor:g}", description, _step, np.array([float(factor)]))


@compiled_in_place
def _step(
    parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
) -> float:
    if known == 0:
        return UNINFORMED_INTERVAL
    return float(parameters[CONSTANTS] * (now - posts[known - 1]))
