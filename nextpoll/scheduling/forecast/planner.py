"""Places the next poll by planning several ahead, for the least expected delay plus price.

Times here are leads: ticks after the present one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast.beat import beats_until
from nextpoll.scheduling.forecast.layout import DAY_TICKS, LEADS, TICK_MARGIN, Record
from nextpoll.scheduling.forecast.rhythm import clock, tick_of
from nextpoll.scheduling.policy import LONGEST_INTERVAL, LOSS_SECONDS, SHORTEST_INTERVAL
from nextpoll.times import MINUTE

MOST_POINTS = 64
POINT = np.dtype(
    [
        ("lead", "f8"),
        ("clock", "f8"),
        # Sums from now to this point: expected posts, their leads, and the polls they are worth.
        ("posts", "f8"),
        ("moment", "f8"),
        ("worth", "f8"),
        # The outlook in the cell that ends here.
        ("rhythmic", "f8"),
        ("steady", "f8"),
        # The best plan after a poll here: its cost, and the point of its first poll.
        ("cost", "f8"),
        ("then", "i8"),
    ]
)
Grid = NDArray[np.void]

# The most that a cell near the first poll may be worth, in polls.
_CELL = 0.17
# Between beats cells grow, so that the grid reaches far enough, but stay fine enough to meet one.
_LEAST_OFF_BEAT = 0.3
# A cell is 2**n sixteenths of an hour, counted from the feed's favourite minute, so that the
# points are that minute and the half and quarter hours after it.
_SIXTEENTH = 3.75
_WIDEST = 256  # In sixteenths: 16 hours.
_FURTHEST = 2 * LONGEST_INTERVAL // MINUTE
# Posts come in bursts, so plans count on only this share of a window.
_SAFE_SHARE = 0.85
_PER_LEAD = 1 / np.diff(LEADS)


@kernel
def next_poll(
    model: Record, feed: Record, now: int, price_seconds: float, capacity: float, grid: Grid
) -> float:
    """Return the seconds until the best plan's first poll. ``grid`` is room to work in."""
    tick, price = tick_of(now), price_seconds / MINUTE
    capacity *= _SAFE_SHARE
    earliest = tick_of(now + SHORTEST_INTERVAL - 1) + 1 - tick
    last = _lay_grid(feed, tick, earliest, price, capacity, model.knobs.horizon_polls, grid)
    _plan_backward(grid, last, price, capacity, model.knobs.end_price)
    first = grid[0].then
    lead = int(grid[first].lead)
    if grid[first].then != first:
        lead = _refine(feed, grid, tick, earliest, first, capacity, model.knobs.sooner)
    return float((tick + lead) * MINUTE + TICK_MARGIN - now)


@kernel
def _lay_grid(
    feed: Record,
    tick: int,
    earliest: int,
    price: float,
    capacity: float,
    horizon: float,
    grid: Grid,
) -> int:
    """Cut the near future into cells that are each worth a fraction of a poll; return how many.

    By the square-root rule, a span is worth sqrt(posts x length / (2 x price)) polls. If posts can
    be lost, it is worth at least the number of windows that they fill.
    """
    rhythm, rates = feed.rhythm, feed.outlook.rates
    point = grid[0]
    point.lead = point.posts = point.moment = point.worth = 0.0
    point.clock = clock(rhythm, tick)
    phase = (tick - int(rhythm.best_minute)) % DAY_TICKS
    position = math.ceil((phase + earliest) / _SIXTEENTH) - 1
    rhythmic, steady = rates[0], rates[len(LEADS)] / DAY_TICKS
    size, knot, last, density = 16, 0, 0, 0.0
    per_post, off_beat = 1 / capacity if capacity else 0.0, 1 - feed.outlook.on_beat
    while point.worth < horizon and last < MOST_POINTS - 1 and point.lead < _FURTHEST:
        worth = _CELL * max(1.0, point.worth)
        limit = 2 * price * worth**2 / max(off_beat, _LEAST_OFF_BEAT)
        if size < _WIDEST and density * (2 * size * _SIXTEENTH) ** 2 <= limit:
            size *= 2
        while True:
            end = (position | (size - 1)) + 1
            lead = (end * 15 >> 2) - phase  # Sixteenths to ticks, rounded down.
            own = clock(rhythm, tick + lead)
            own_days, ticks = max(own - point.clock, 0.0), lead - point.lead
            posts = rhythmic * own_days + steady * ticks
            if size == 1 or (posts * size * _SIXTEENTH <= limit and posts * per_post <= worth):
                break
            size >>= 1
        middle = lead - 0.5 * ticks
        while knot < len(LEADS) - 2 and middle > LEADS[knot + 1]:
            knot += 1
        along = min((middle - LEADS[knot]) * _PER_LEAD[knot], 1.0)
        rhythmic = rates[knot] + along * (rates[knot + 1] - rates[knot])
        at = len(LEADS) + knot
        steady = (rates[at] + along * (rates[at + 1] - rates[at])) / DAY_TICKS
        posts = rhythmic * own_days + steady * ticks
        density = posts / ticks
        position, last, before = end, last + 1, point
        point = grid[last]
        point.lead, point.clock, point.rhythmic, point.steady = lead, own, rhythmic, steady
        loose, per_square = off_beat * posts, ticks * (0.5 / price)
        posts = _with_beat(feed, posts, tick + before.lead, tick + lead)
        worth, beats = math.sqrt(loose * per_square), posts - loose
        if beats > 0:  # However wide its cell, a beat takes only one poll.
            worth += min(math.sqrt(beats * per_square), beats)
        point.worth = before.worth + max(worth, posts * per_post)
        point.posts, point.moment = before.posts + posts, before.moment + posts * middle
    return last


@inlined
def _with_beat(feed: Record, posts: float, start: float, end: float) -> float:
    """Return the posts expected between two ticks, moved toward the feed's beat if it keeps one."""
    if feed.outlook.on_beat == 0:
        return posts
    beats = beats_until(feed.beat, end * MINUTE + TICK_MARGIN)
    beats -= beats_until(feed.beat, start * MINUTE + TICK_MARGIN)
    return float(posts + feed.outlook.on_beat * (beats - posts))


@inlined
def _overflow_cost(posts: float, capacity: float) -> float:
    """Return the ticks of delay that the posts lost from this many expected ones count as.

    The excess over the capacity is rounded off, since more or fewer posts may come.
    """
    return (math.sqrt(math.sqrt(posts**4 + capacity**4)) - capacity) * (LOSS_SECONDS / MINUTE)


@inlined
def _saved(posts: float, ticks: float, both: float, capacity: float) -> float:
    """Return what a poll saves that finds these of ``both`` posts some ticks before the second."""
    if not capacity:
        return posts * ticks
    return posts * ticks - _overflow_cost(posts, capacity) - _overflow_cost(both - posts, capacity)


@kernel
def _plan_backward(grid: Grid, last: int, price: float, capacity: float, end_price: float) -> None:
    """Find the best plan after each point, from the last point to the first.

    A post's delay is its poll's lead less its own. All plans have the same posts, so their own
    leads count only where plans end at different points. Within one poll of the horizon, the
    square-root rule prices the rest: a poll's price, and as much again in delay.
    """
    reach = last
    for index in range(last, -1, -1):
        point = grid[index]
        left = grid[last].worth - point.worth
        if index == last or (left < 1 and index > 0):
            point.cost, point.then = 2 * price * end_price * left - point.moment, index
            continue
        least, choice = 1e300, reach
        # An earlier poll is never best followed by a later one.
        for following in range(index + 1, reach + 1):
            then = grid[np.uint64(following)]
            cost = then.lead * (then.posts - point.posts) + then.cost
            if capacity:
                cost += _overflow_cost(then.posts - point.posts, capacity)
            if cost < least:
                least, choice = cost, following
        point.cost = least + price
        point.then = reach = choice


@kernel
def _refine(
    feed: Record, grid: Grid, tick: int, earliest: int, first: int, capacity: float, sooner: float
) -> int:
    """Move the first poll to the minute where it saves the most waiting for the second."""
    before, planned, after = grid[first - 1], grid[first], grid[first + 1]
    best, low, high = int(planned.lead), max(int(before.lead), earliest), int(after.lead)
    until = grid[planned.then].lead * sooner
    both = grid[planned.then].posts
    most = _saved(planned.posts, until - best, both, capacity)
    stride = high - low
    while stride > 1:  # Search by hours, then quarters, five minutes and minutes.
        stride = 60 if stride > 240 else 15 if stride > 75 else 5 if stride > 15 else 1
        for lead in range(best - (best - low) // stride * stride, high + 1, stride):
            cell = after if lead > planned.lead else planned
            more = cell.steady * (lead - planned.lead)
            more += cell.rhythmic * (clock(feed.rhythm, tick + lead) - planned.clock)
            more = _with_beat(feed, more, tick + planned.lead, tick + lead)
            saved = _saved(planned.posts + more, until - lead, both, capacity)
            if saved > most:
                most, best = saved, lead
        low, high = max(low, best - stride + 1), min(high, best + stride - 1)
    return best
