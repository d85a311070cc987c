"""When in the hour, the day and the week a feed posts.

Each of the three cycles is a blend of experts: a flat profile, the base feeds' profile, and the
feed's own posts at several widths and memories. An expert earns credit by predicting posts before
it has seen them (online expectation-maximisation), so a feed on a timetable ends up with sharp
profiles and an erratic one with smooth profiles.
"""

import math

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.polling.forecast.kernel import kernel
from nextpoll.polling.forecast.layout import (
    COMMON,
    DAY_EXPERTS,
    DAY_SLOTS,
    DAY_TICKS,
    FLAT,
    HOUR_EXPERTS,
    HOUR_TICKS,
    OWN,
    SLOT_TICKS,
    SMOOTH_DAY_EXPERTS,
    TICK_MARGIN,
    WAITING_POSTS,
    WEEK_EXPERTS,
    WEEK_HOURS,
    WEEK_TICKS,
    Record,
)
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

_HOUR_SLOTS = HOUR_TICKS // SLOT_TICKS
# Posts are learned about once a day, and not while they are so recent that a burst still going on
# would seem to confirm the sharp experts.
_LEARN_AFTER = 22 * HOUR
_TOO_RECENT = 3 * HOUR
# Memories count days with posts, so that a silence does not erase what was learned.
_LONGEST_DAY = 1.5
# Keeps fading counts clear of subnormal numbers, which some processors handle slowly.
_TRACE = np.float32(1e-12)


@kernel
def tick_of(time: float) -> int:
    """The last tick at or before a time."""
    return (int(time) - TICK_MARGIN) // MINUTE


@kernel
def clock(rhythm: Record, tick: int) -> float:
    """The feed's own time, in days: fast when the feed tends to post, and slow when not."""
    weeks = tick // WEEK_TICKS
    within = np.uint32(tick - weeks * WEEK_TICKS)
    hour = within // np.uint32(HOUR_TICKS)
    slot = within % np.uint32(DAY_TICKS) // np.uint32(SLOT_TICKS)
    before = rhythm.by_slot[slot]
    before += (rhythm.by_slot[slot + np.uint32(1)] - before) * rhythm.within_slot[
        within % np.uint32(HOUR_TICKS)
    ]
    return float(7.0 * weeks + (rhythm.by_hour[hour] + rhythm.hour_factor[hour] * before))


@kernel
def note_post(model: Record, rhythm: Record, time: int) -> None:
    if rhythm.waiting_count == WAITING_POSTS:
        _learn(model, rhythm, WAITING_POSTS * 3 // 4)
    rhythm.waiting[int(rhythm.waiting_count)] = time
    rhythm.waiting_count += 1


@kernel
def learn_if_due(model: Record, rhythm: Record, now: int) -> None:
    if rhythm.waiting_count and rhythm.waiting[0] < now - _LEARN_AFTER:
        count = 1
        while count < rhythm.waiting_count and rhythm.waiting[count] < now - _TOO_RECENT:
            count += 1
        _learn(model, rhythm, count)


@kernel
def blend(model: Record, rhythm: Record) -> None:
    """Renew the running sums behind ``clock``."""
    _blend_hour(model, rhythm)
    _blend_day(model, rhythm)
    _blend_week(model, rhythm)


@kernel
def _learn(model: Record, rhythm: Record, count: int) -> None:
    """Take in the oldest waiting posts."""
    knobs, waiting = model.knobs, rhythm.waiting
    if rhythm.first_learned == 0:
        rhythm.first_learned, rhythm.last_learned = waiting[0], waiting[0] - DAY
    votes = rhythm.votes
    previous = rhythm.last_learned
    for index in range(count):
        _judge(
            model,
            rhythm,
            tick_of(waiting[index]),
            _novelty(knobs, waiting[index] - previous),
            votes,
        )
        previous = waiting[index]
    _forget(knobs, rhythm, min(max(previous - rhythm.last_learned, 0.0) / DAY, _LONGEST_DAY))
    for index in range(count):
        _count(
            knobs,
            rhythm,
            tick_of(waiting[index]),
            _novelty(knobs, waiting[index] - rhythm.last_learned),
        )
        rhythm.last_learned = waiting[index]
    rhythm.waiting_count -= count
    for index in range(int(rhythm.waiting_count)):
        waiting[index] = waiting[index + count]
    blend(model, rhythm)


@kernel
def _novelty(knobs: Record, gap: float) -> float:
    """A post hard on the heels of another says little more about the feed's habits."""
    return float((abs(gap) + 0.1 * knobs.burst_seconds) / (abs(gap) + knobs.burst_seconds))


@kernel
def _judge(model: Record, rhythm: Record, tick: int, novelty: float, votes: Floats) -> None:
    """Credit each expert by how likely it thought a post at this tick."""
    knobs, common = model.knobs, model.common
    minute, slot, hour = (
        tick % HOUR_TICKS,
        tick // SLOT_TICKS % DAY_SLOTS,
        tick // HOUR_TICKS % WEEK_HOURS,
    )

    votes[FLAT], votes[COMMON] = 1.0, common.hour[minute]
    for expert in range(HOUR_EXPERTS):
        own = rhythm.hour_counts[expert, minute] + knobs.hour_prior_posts
        votes[OWN + expert] = own / (rhythm.hour_totals[expert] + knobs.hour_prior_posts)
    _share_out(rhythm.hour_credit, knobs.hour_trust, votes, 1.0)

    votes[FLAT], votes[COMMON] = 1.0, common.day[slot]
    for expert in range(DAY_EXPERTS):
        own = rhythm.day_counts[expert, slot] + knobs.day_prior_posts * common.day[slot]
        votes[OWN + expert] = own / (rhythm.day_totals[expert] + knobs.day_prior_posts)
    for expert in range(OWN + SMOOTH_DAY_EXPERTS):
        votes[expert] *= rhythm.slot_factor[slot % _HOUR_SLOTS]
    _share_out(rhythm.day_credit, knobs.day_trust, votes, 1.0)

    votes[FLAT], votes[COMMON] = 1.0, common.week[hour]
    maturity = _maturity(knobs, rhythm)
    for expert in range(WEEK_EXPERTS):
        usual = 0.0
        for day in range(7):
            usual += rhythm.week_counts[expert, 24 * day + hour % 24] / 7
        prior = knobs.week_prior_posts[expert]
        own = (rhythm.week_counts[expert, hour] + prior * common.week[hour]) / (usual + prior)
        votes[OWN + expert] = maturity * own + (1 - maturity) * common.week[hour]
    _share_out(rhythm.week_credit, knobs.week_trust, votes, novelty)


@kernel
def _share_out(credit: Floats, trust: Floats, votes: Floats, amount: float) -> None:
    total = 1e-12
    for expert in range(len(credit)):
        votes[expert] *= credit[expert] + trust[expert]
        total += votes[expert]
    for expert in range(len(credit)):
        credit[expert] += votes[expert] * (amount / total)


@kernel
def _maturity(knobs: Record, rhythm: Record) -> float:
    """How far to believe the feed's own week: not at all until every weekday has been seen."""
    weeks = max((rhythm.last_learned - rhythm.first_learned) / WEEK - 0.85, 0.0)
    return float(weeks / (weeks + knobs.week_prior_weeks))


@kernel
def _forget(knobs: Record, rhythm: Record, days: float) -> None:
    for expert in range(HOUR_EXPERTS):
        kept = math.exp(-days / knobs.hour_memory_days[expert])
        _fade(rhythm.hour_counts[expert], kept)
        rhythm.hour_totals[expert] *= kept
    for expert in range(DAY_EXPERTS):
        kept = math.exp(-days / knobs.day_memory_days[expert])
        _fade(rhythm.day_counts[expert], kept)
        rhythm.day_totals[expert] *= kept
    for expert in range(WEEK_EXPERTS):
        _fade(rhythm.week_counts[expert], math.exp(-days / knobs.week_memory_days[expert]))
    kept = math.exp(-days / knobs.trust_memory_days)
    _fade(rhythm.hour_credit, kept)
    _fade(rhythm.day_credit, kept)
    _fade(rhythm.week_credit, kept)


@kernel
def _fade(counts: Floats, kept: float) -> None:
    for index in range(len(counts)):
        counts[index] = counts[index] * np.float32(kept) + _TRACE


@kernel
def _count(knobs: Record, rhythm: Record, tick: int, novelty: float) -> None:
    """Hour and day counts are scaled so that their mean is their total."""
    minute, slot, hour = (
        tick % HOUR_TICKS,
        tick // SLOT_TICKS % DAY_SLOTS,
        tick // HOUR_TICKS % WEEK_HOURS,
    )
    for expert in range(HOUR_EXPERTS):
        rhythm.hour_counts[expert, minute] += HOUR_TICKS
        rhythm.hour_totals[expert] += 1
    for expert in range(SMOOTH_DAY_EXPERTS):
        _spread(rhythm.day_counts[expert], slot, knobs.day_reach_slots[expert], DAY_SLOTS * novelty)
        rhythm.day_totals[expert] += novelty
    for expert in range(SMOOTH_DAY_EXPERTS, DAY_EXPERTS):
        rhythm.day_counts[expert, slot] += DAY_SLOTS
        rhythm.day_totals[expert] += 1
    for expert in range(WEEK_EXPERTS):
        _spread(
            rhythm.week_counts[expert], hour, knobs.week_reach_hours[expert], WEEK_HOURS * novelty
        )


@kernel
def _spread(counts: Floats, centre: int, reach: float, amount: float) -> None:
    """Add ``amount`` as a triangle around a place on a cycle."""
    size = len(counts)
    reach = min(reach, size / 2 - 1)
    side = int(reach)
    unit = amount / ((2 * side + 1) * reach - side * (side + 1))
    for turn in (-size, 0, size):
        middle = centre + turn
        for index in range(max(middle - side, 0), min(middle + side + 1, size)):
            counts[np.uint32(index)] += np.float32(unit) * (
                np.float32(reach) - abs(np.float32(np.int32(index - middle)))
            )


@kernel
def _weight(credit: Floats, trust: Floats, expert: int) -> float:
    total = 0.0
    for other in range(len(credit)):
        total += credit[other] + trust[other]
    return float((credit[expert] + trust[expert]) / total)


@kernel
def _blend_hour(model: Record, rhythm: Record) -> None:
    credit, trust, prior = rhythm.hour_credit, model.knobs.hour_trust, model.knobs.hour_prior_posts
    profile = rhythm.within_slot
    flat, common = _weight(credit, trust, FLAT), _weight(credit, trust, COMMON)
    for minute in range(HOUR_TICKS):
        profile[minute] = common * model.common.hour[minute]
    for expert in range(HOUR_EXPERTS):
        scale = _weight(credit, trust, OWN + expert) / (rhythm.hour_totals[expert] + prior)
        flat += scale * prior
        _add(profile, rhythm.hour_counts[expert], scale)
    highest = -1.0
    for slot in range(_HOUR_SLOTS):
        total = 0.0
        for minute in range(slot * SLOT_TICKS, (slot + 1) * SLOT_TICKS):
            share = profile[minute] + flat
            if share > highest:
                highest, rhythm.best_minute = share, minute + 1
            profile[minute] = total
            total += share
        rhythm.slot_factor[slot] = total / SLOT_TICKS
        for minute in range(slot * SLOT_TICKS, (slot + 1) * SLOT_TICKS):
            profile[minute] *= 1 / total


@kernel
def _blend_day(model: Record, rhythm: Record) -> None:
    credit, trust, prior = rhythm.day_credit, model.knobs.day_trust, model.knobs.day_prior_posts
    profile = rhythm.by_slot[1:]
    flat, common = _weight(credit, trust, FLAT), _weight(credit, trust, COMMON)
    for expert in range(DAY_EXPERTS):
        common += _weight(credit, trust, OWN + expert) * prior / (rhythm.day_totals[expert] + prior)
    for slot in range(DAY_SLOTS):
        profile[slot] = flat + common * model.common.day[slot]
    for expert in range(DAY_EXPERTS):
        if expert == SMOOTH_DAY_EXPERTS:  # The sharp experts know the favourite minutes themselves.
            for hour in range(24):
                for slot in range(_HOUR_SLOTS):
                    profile[hour * _HOUR_SLOTS + slot] *= rhythm.slot_factor[slot]
        scale = _weight(credit, trust, OWN + expert) / (rhythm.day_totals[expert] + prior)
        _add(profile, rhythm.day_counts[expert], scale)
    total = np.float32(0.0)
    for slot in range(DAY_SLOTS):
        total += profile[slot]
        profile[slot] = total


@kernel
def _blend_week(model: Record, rhythm: Record) -> None:
    """An hour's factor compares it with the same hour on the other weekdays."""
    credit, trust, common = rhythm.week_credit, model.knobs.week_trust, model.common.week
    factor, maturity = rhythm.hour_factor, _maturity(model.knobs, rhythm)
    flat = _weight(credit, trust, FLAT)
    rest = 1 - flat
    for hour in range(WEEK_HOURS):
        factor[hour] = flat
    scale = rhythm.by_hour[:24]  # Free until the running sum below.
    for expert in range(WEEK_EXPERTS):
        counts, prior = rhythm.week_counts[expert], model.knobs.week_prior_posts[expert]
        weight = maturity * _weight(credit, trust, OWN + expert)
        rest -= weight
        for hour in range(24):
            usual = np.float32(0.0)
            for day in range(7):
                usual += counts[24 * day + hour]
            scale[hour] = weight / (usual / 7 + prior)
        for day in range(7):
            for hour in range(24):
                at = 24 * day + hour
                factor[at] += scale[hour] * (counts[at] + prior * common[at])
    unit, total = 1 / rhythm.by_slot[DAY_SLOTS], 0.0
    for hour in range(WEEK_HOURS):
        factor[hour] = (factor[hour] + rest * common[hour]) * unit
    for day in range(7):
        for hour in range(24):
            at = 24 * day + hour
            start, end = (
                rhythm.by_slot[hour * _HOUR_SLOTS],
                rhythm.by_slot[(hour + 1) * _HOUR_SLOTS],
            )
            rhythm.by_hour[at] = total - factor[at] * start
            total += factor[at] * (end - start)


@kernel
def _add(profile: Floats, counts: Floats, scale: float) -> None:
    for index in range(len(counts)):
        profile[index] += np.float32(scale) * counts[index]
