"""When in the hour, the day and the week a feed posts.

Each of the three cycles is a blend of experts: a flat profile, the base feeds' profile, and the
feed's own posts at several widths and memories. An expert earns credit by predicting posts before
it has seen them (online expectation-maximisation), so a feed on a timetable ends up with sharp
profiles and an erratic one with smooth profiles.
"""

import numpy as np

from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast import cycles
from nextpoll.scheduling.forecast.experts import add
from nextpoll.scheduling.forecast.layout import (
    DAY_TICKS,
    HOUR_TICKS,
    SLOT_TICKS,
    TICK_MARGIN,
    WAITING_POSTS,
    WEEK_TICKS,
    Record,
)
from nextpoll.times import DAY, HOUR, MINUTE

# Posts are learned about once a day, and not while they are so recent that a burst still going on
# would seem to confirm the sharp experts.
_LEARN_AFTER = 22 * HOUR
_TOO_RECENT = 3 * HOUR
# Of a busy day, this many posts are enough to judge the experts by.
_MOST_JUDGED = 14
# Posts within this time are counted together by the smooth experts.
_CLOSE = 45 * MINUTE
# Memories count days with posts, so that a silence does not erase what was learned.
_LONGEST_DAY = 1.5


@kernel
def tick_of(time: float) -> int:
    """Return the last tick at or before a time."""
    return (int(time) - TICK_MARGIN) // MINUTE


@inlined
def clock(rhythm: Record, tick: int) -> float:
    """Return the feed's own time, in days: fast when the feed tends to post, and slow when not."""
    weeks = tick // WEEK_TICKS
    within = np.uint16(tick - weeks * WEEK_TICKS)  # Unsigned, it needs no checks as an index.
    hour, slot = within // HOUR_TICKS, within % DAY_TICKS // SLOT_TICKS
    start, end = rhythm.by_slot[slot], rhythm.by_slot[slot + 1]
    today = start + (end - start) * rhythm.within_slot[within % HOUR_TICKS]
    return float(7.0 * weeks + (rhythm.by_hour[hour] + rhythm.hour_factor[hour] * today))


@kernel
def begin(model: Record, rhythm: Record) -> None:
    """Give the experts their first credit, which fades like the credit that they earn."""
    add(rhythm.hour_credit, model.knobs.hour_start, 1.0)
    add(rhythm.day_credit, model.knobs.day_start, 1.0)
    add(rhythm.week_credit, model.knobs.week_start, 1.0)
    _blend(model, rhythm)


@kernel
def note_post(rhythm: Record, time: int) -> None:
    """Keep a post for later learning. ``learn_if_due`` must have made room for it."""
    rhythm.waiting[int(rhythm.waiting_count)] = time
    rhythm.waiting_count += 1


@kernel
def learn_if_due(model: Record, rhythm: Record, now: int) -> None:
    knobs, waiting, held = model.knobs, rhythm.waiting, int(rhythm.waiting_count)
    if held == 0 or (held < WAITING_POSTS and waiting[0] >= now - _LEARN_AFTER):
        return
    ripe = WAITING_POSTS * 3 // 4 if held == WAITING_POSTS else 1
    while ripe < held and waiting[ripe] < now - _TOO_RECENT:
        ripe += 1
    if rhythm.first_learned == 0:
        rhythm.first_learned, rhythm.last_learned = waiting[0], waiting[0] - DAY
    stride = 1 + ripe // _MOST_JUDGED
    for index in range(stride // 2, ripe, stride):
        time, previous = waiting[index], waiting[index - 1] if index else rhythm.last_learned
        novelty = stride * _novelty(knobs, time - previous)
        cycles.judge(model, rhythm, _tick_of_week(time), stride, novelty)
    days = abs(waiting[ripe - 1] - rhythm.last_learned) / DAY
    cycles.forget(knobs, rhythm, min(days, _LONGEST_DAY))
    _count(knobs, rhythm, ripe)
    for index in range(ripe, held):
        waiting[index - ripe] = waiting[index]
    rhythm.waiting_count -= ripe
    _blend(model, rhythm)


@kernel
def _count(knobs: Record, rhythm: Record, ripe: int) -> None:
    """Count the ripe posts. The costly smooth experts get close ones together, at their mean."""
    waiting, first, posts, moment = rhythm.waiting, 0, 0.0, 0.0
    for index in range(ripe):
        time = waiting[index]
        cycles.count_sharply(rhythm, _tick_of_week(time))
        novelty = _novelty(knobs, time - rhythm.last_learned)
        posts, moment = posts + novelty, moment + novelty * time
        rhythm.last_learned = time
        if index + 1 == ripe or abs(waiting[index + 1] - waiting[first]) > _CLOSE:
            cycles.count_smoothly(knobs, rhythm, _tick_of_week(moment / posts), posts)
            first, posts, moment = index + 1, 0.0, 0.0


@kernel
def _blend(model: Record, rhythm: Record) -> None:
    """Renew the running sums behind ``clock``."""
    cycles.blend_hour(model, rhythm)
    cycles.blend_day(model, rhythm)
    cycles.blend_week(model, rhythm)


@kernel
def _tick_of_week(time: float) -> int:
    return np.uint16(tick_of(time) % WEEK_TICKS)  # type: ignore[return-value]


@kernel
def _novelty(knobs: Record, gap: float) -> float:
    """Return how much a post teaches: from 0.1 right after another, to 1 long after it."""
    return float((abs(gap) + 0.1 * knobs.burst_seconds) / (abs(gap) + knobs.burst_seconds))
