"""Arithmetic for blends of experts, each of which holds counts around a cycle.

An expert's weight is its credit, which it earns and which fades, plus a small lasting trust.
"""

import math

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.compiled import inlined, kernel

# Keeps fading counts clear of subnormal numbers, which some processors handle slowly.
_TRACE = np.float32(1e-12)


@inlined
def share_out(credit: Floats, trust: Floats, votes: Floats, amount: float) -> float:
    """Credit the experts for a post, each by its weight times its vote, which is its density there.

    Returns the blend's density.
    """
    total, weights = 1e-12, 0.0
    for expert in range(len(credit)):
        votes[expert] *= credit[expert] + trust[expert]
        total += votes[expert]
        weights += credit[expert] + trust[expert]
    for expert in range(len(credit)):
        credit[expert] += votes[expert] * (amount / total)
    return total / weights


@kernel
def weigh(credit: Floats, trust: Floats, weights: Floats) -> None:
    total = 0.0
    for expert in range(len(credit)):
        total += credit[expert] + trust[expert]
    for expert in range(len(credit)):
        weights[expert] = (credit[expert] + trust[expert]) / total


@kernel
def fade(counts: Floats, days: float, memory_days: float) -> float:
    """Let the counts fade for some days, and return the share that is left."""
    kept = math.exp(-days / memory_days)
    for index in range(len(counts)):
        counts[index] = counts[index] * np.float32(kept) + _TRACE
    return kept


@kernel
def add(profile: Floats, counts: Floats, scale: float) -> None:
    for index in range(len(counts)):
        profile[index] += np.float32(scale) * counts[index]


@inlined
def spread(counts: Floats, place: float, blur: float, posts: float) -> float:
    """Add a triangle that reaches ``1 + blur`` bins each way, and return the rise in the mean."""
    size = len(counts)
    reach = min(1 + blur, size / 2)
    unit, total = posts * size / reach**2, 0.0
    first = math.floor(place - reach) + 1
    at, offset = first % size, first - place
    for _ in range(math.ceil(2 * reach)):
        amount = unit * max(reach - abs(offset), 0.0)
        counts[np.uint16(at)] += np.float32(amount)
        total += amount
        at, offset = (at + 1 if at + 1 < size else 0), offset + 1
    return total / size
