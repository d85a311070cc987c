"""Which feeds fill the probes of one minute.

A feed's *worth* is the delay that a look at it would save, over what a place in a probe costs. It
grows with the square of the time since the last look. A probe goes out if its feeds are together
worth its price.
"""

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place, kernel

# Most minutes are settled by looking only at the feeds that are worth more than these.
_BOUNDING_WORTH = 0.6
_LIKELY_WORTH = 0.4


@compiled_in_place
def fill(
    looked_at: Floats,
    pace: Floats,
    ranking: Ints,
    count: int,
    now: int,
    size: int,
    delivers: bool,
    worth: Floats,
    chosen: Ints,
) -> int:
    """Put the feeds to probe into ``chosen``, each probe's side by side, and count them.

    ``pace`` is one over a feed's ``ripe_seconds``, or 0 if it is polled. ``ranking`` lists the
    feeds by their usual rate, and is read only if probes deliver. ``worth`` is room to work in.
    """
    for index in range(count):
        worth[index] = (max(now - looked_at[index], 0.0) * pace[index]) ** 2
    if delivers:
        return _by_cohort(worth, pace, ranking, count, size, chosen)
    return _worthiest(worth, count, size, chosen)


@kernel
def _by_cohort(
    worth: Floats, pace: Floats, ranking: Ints, count: int, size: int, chosen: Ints
) -> int:
    """Keep feeds of a like rate together.

    A probe that delivers starts at the oldest look at any of its feeds. In changing company, a
    busy feed's posts would come, and be billed, many times.
    """
    start = end = 0
    total = 0.0
    for place in range(count):
        index = ranking[place]
        if pace[index]:
            chosen[end] = index
            end, total = end + 1, total + worth[index]
        if end - start == size or place == count - 1:
            start = end = end if total >= size else start
            total = 0.0
    return end


@kernel
def _worthiest(worth: Floats, count: int, size: int, chosen: Ints) -> int:
    ripe, excess = 0, 0.0
    for index in range(count):
        ripe += worth[index] >= 1
        excess += max(worth[index] - _BOUNDING_WORTH, 0.0)
    if not ripe or size * _BOUNDING_WORTH + excess < size:
        return 0
    # Probes of ripe feeds alone pay for sure, and at most one more can.
    sure = ripe // size * size
    found = _above(worth, count, _LIKELY_WORTH, chosen)
    if found < sure + size:
        found = _above(worth, count, 0.0, chosen)
    end = min(sure + size, found)
    _bring_forward(worth, chosen, found, end)
    _bring_forward(worth, chosen, end, sure)
    total = 0.0
    for place in range(sure, end):
        total += worth[chosen[place]]
    return end if total >= size else sure


@kernel
def _above(worth: Floats, count: int, least: float, chosen: Ints) -> int:
    found = 0
    for index in range(count):
        chosen[found] = index
        found += worth[index] > least
    return found


@kernel
def _bring_forward(worth: Floats, chosen: Ints, count: int, wanted: int) -> None:
    """Move the ``wanted`` worthiest of ``chosen[:count]`` to its front, by quickselect."""
    low, high = 0, count
    while low < wanted < high:
        middle = (low + high) >> 1
        pivot, split = chosen[middle], low
        chosen[middle], level = chosen[high - 1], worth[pivot]
        for place in range(low, high - 1):
            index = chosen[place]
            chosen[place] = chosen[split]
            chosen[split] = index
            split += (worth[index] > level) | ((worth[index] == level) & (index < pivot))
        chosen[high - 1] = chosen[split]
        chosen[split] = pivot
        if split < wanted:
            low = split + 1
        else:
            high = split
