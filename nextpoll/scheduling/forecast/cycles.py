"""The hour, the day and the week: how each judges its experts, counts a post, and blends.

Profiles have a mean of 1, and an expert's counts have its total as their mean.
"""

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast.experts import add, fade, share_out, spread, weigh
from nextpoll.scheduling.forecast.layout import (
    COMMON,
    DAY_KNOTS,
    DAY_SLOTS,
    DAY_TICKS,
    FLAT,
    HOUR_EXPERTS,
    HOUR_SLOTS,
    HOUR_TICKS,
    KNOT_TICKS,
    OWN,
    SHARP_EXPERTS,
    SLOT_TICKS,
    SMOOTH_EXPERTS,
    WEEK_EXPERTS,
    WEEK_HOURS,
    Record,
)
from nextpoll.times import WEEK

_SHARP = OWN + SMOOTH_EXPERTS
_KNOT_SLOTS = KNOT_TICKS // SLOT_TICKS
# A sharp expert that has seen no post predicts none.
_TINY = 1e-3
# The network is told how well the blend has done on about this many posts: its mean density at
# them, and the share that strayed into times that it thought quiet.
_SKILL_POSTS = 200.0
_STRAY_DENSITY = 0.25
_HIGHEST_DENSITY = 20.0


@kernel
def judge(model: Record, rhythm: Record, tick: int, posts: int, novelty: float) -> None:
    """Credit each expert by how likely it thought some posts at this tick of the week."""
    knobs, common, votes = model.knobs, model.common, rhythm.scratch
    minute, slot, hour = tick % HOUR_TICKS, tick // SLOT_TICKS % DAY_SLOTS, tick // HOUR_TICKS

    votes[FLAT], votes[COMMON] = 1.0, common.hour[minute]
    for expert in range(HOUR_EXPERTS):
        own = rhythm.hour_counts[expert, minute] + knobs.hour_prior_posts
        votes[OWN + expert] = own / (rhythm.hour_totals[expert] + knobs.hour_prior_posts)
    share_out(rhythm.hour_credit, knobs.hour_trust, votes, float(posts))

    favour, usual = rhythm.slot_factor[slot % HOUR_SLOTS], _between_knots(common.day, slot)
    votes[FLAT], votes[COMMON] = favour, favour * usual
    for expert in range(SMOOTH_EXPERTS):
        prior = knobs.smooth_prior_posts[expert]
        own = _between_knots(rhythm.smooth_counts[expert], slot) + prior * usual
        votes[OWN + expert] = favour * own / (rhythm.smooth_totals[expert] + prior)
    for expert in range(SHARP_EXPERTS):
        own = rhythm.sharp_counts[expert, slot]
        votes[_SHARP + expert] = own / (rhythm.sharp_totals[expert] + _TINY)
    density = share_out(rhythm.day_credit, knobs.day_trust, votes, float(posts))

    maturity, usual = _maturity(knobs, rhythm), common.week[hour]
    votes[FLAT], votes[COMMON] = 1.0, usual
    for expert in range(WEEK_EXPERTS):
        counts, prior = rhythm.week_counts[expert], knobs.week_prior_posts[expert]
        own = (counts[hour] + prior * usual) / (_over_weekdays(counts, hour % 24) + prior)
        votes[OWN + expert] = usual + maturity * (own - usual)
    density *= share_out(rhythm.week_credit, knobs.week_trust, votes, novelty)

    rhythm.judged += novelty
    step = novelty / min(rhythm.judged + 1, _SKILL_POSTS)
    rhythm.strays += step * (1 / (1 + (density / _STRAY_DENSITY) ** 2) - rhythm.strays)
    rhythm.skill += step * (min(density, _HIGHEST_DENSITY) - rhythm.skill)


@kernel
def forget(knobs: Record, rhythm: Record, days: float) -> None:
    for i in range(HOUR_EXPERTS):
        rhythm.hour_totals[i] *= fade(rhythm.hour_counts[i], days, knobs.hour_memory_days[i])
    for i in range(SMOOTH_EXPERTS):
        rhythm.smooth_totals[i] *= fade(rhythm.smooth_counts[i], days, knobs.smooth_memory_days[i])
    for i in range(SHARP_EXPERTS):
        rhythm.sharp_totals[i] *= fade(rhythm.sharp_counts[i], days, knobs.sharp_memory_days[i])
    for i in range(WEEK_EXPERTS):
        fade(rhythm.week_counts[i], days, knobs.week_memory_days[i])
    fade(rhythm.hour_credit, days, knobs.credit_memory_days[0])
    fade(rhythm.day_credit, days, knobs.credit_memory_days[1])
    fade(rhythm.week_credit, days, knobs.credit_memory_days[2])


@kernel
def count_sharply(rhythm: Record, tick: int) -> None:
    """Tell the experts that keep exact times of a post at this tick of the week."""
    for expert in range(HOUR_EXPERTS):
        rhythm.hour_counts[expert, tick % HOUR_TICKS] += HOUR_TICKS
        rhythm.hour_totals[expert] += 1
    for expert in range(SHARP_EXPERTS):
        rhythm.sharp_counts[expert, tick // SLOT_TICKS % DAY_SLOTS] += DAY_SLOTS
        rhythm.sharp_totals[expert] += 1


@kernel
def count_smoothly(knobs: Record, rhythm: Record, tick: int, posts: float) -> None:
    """Tell the other experts of some posts around this tick of the week."""
    for expert in range(SMOOTH_EXPERTS):
        counts, blur = rhythm.smooth_counts[expert], knobs.smooth_blur_knots[expert]
        rhythm.smooth_totals[expert] += spread(counts, tick % DAY_TICKS / KNOT_TICKS, blur, posts)
    for expert in range(WEEK_EXPERTS):
        counts, blur = rhythm.week_counts[expert], knobs.week_blur_hours[expert]
        spread(counts, float(tick // HOUR_TICKS), blur, posts)


@kernel
def blend_hour(model: Record, rhythm: Record) -> None:
    """Set each slot's factor, the share of its slot before each minute, and the best minute."""
    weights, profile, prior = rhythm.scratch, rhythm.within_slot, model.knobs.hour_prior_posts
    weigh(rhythm.hour_credit, model.knobs.hour_trust, weights)
    for minute in range(HOUR_TICKS):
        profile[minute] = weights[COMMON] * model.common.hour[minute]
    flat = weights[FLAT]
    for expert in range(HOUR_EXPERTS):
        scale = weights[OWN + expert] / (rhythm.hour_totals[expert] + prior)
        flat += scale * prior
        add(profile, rhythm.hour_counts[expert], scale)
    highest = -1.0
    for slot in range(HOUR_SLOTS):
        total = 0.0
        for minute in range(slot * SLOT_TICKS, (slot + 1) * SLOT_TICKS):
            share = profile[minute] + flat
            if share > highest:
                highest, rhythm.best_minute = share, minute + 1
            profile[minute] = total
            total += share
        rhythm.slot_factor[slot] = total / SLOT_TICKS
        for minute in range(slot * SLOT_TICKS, (slot + 1) * SLOT_TICKS):
            profile[minute] /= total


@kernel
def blend_day(model: Record, rhythm: Record) -> None:
    """Set the running sum by slot. The sharp experts know the favourite minutes themselves."""
    weights, smooth, profile = rhythm.scratch, rhythm.smooth, rhythm.by_slot[1:]
    weigh(rhythm.day_credit, model.knobs.day_trust, weights)
    for knot in range(DAY_KNOTS):
        smooth[knot] = weights[FLAT]
    common = weights[COMMON]
    for expert in range(SMOOTH_EXPERTS):
        prior = model.knobs.smooth_prior_posts[expert]
        scale = weights[OWN + expert] / (rhythm.smooth_totals[expert] + prior)
        common += scale * prior
        add(smooth, rhythm.smooth_counts[expert], scale)
    add(smooth, model.common.day, common)
    for knot in range(DAY_KNOTS):
        start, rise = smooth[knot], smooth[(knot + 1) % DAY_KNOTS] - smooth[knot]
        for part in range(_KNOT_SLOTS):
            favour = rhythm.slot_factor[knot % 2 * _KNOT_SLOTS + part]
            along = np.float32((part + 0.5) / _KNOT_SLOTS)
            profile[knot * _KNOT_SLOTS + part] = favour * (start + rise * along)
    for expert in range(SHARP_EXPERTS):
        scale = weights[_SHARP + expert] / (rhythm.sharp_totals[expert] + _TINY)
        add(profile, rhythm.sharp_counts[expert], scale)
    total = np.float32(0.0)
    for slot in range(DAY_SLOTS):
        total += profile[slot]
        profile[slot] = total


@kernel
def blend_week(model: Record, rhythm: Record) -> None:
    """Set each hour's factor, which compares it with the same hour on the other weekdays."""
    knobs, common, weights = model.knobs, model.common.week, rhythm.scratch
    weigh(rhythm.week_credit, knobs.week_trust, weights)
    factor, maturity = rhythm.hour_factor, _maturity(knobs, rhythm)
    for hour in range(WEEK_HOURS):
        factor[hour] = weights[FLAT]
    rest = 1 - weights[FLAT]
    for expert in range(WEEK_EXPERTS):
        counts, prior = rhythm.week_counts[expert], np.float32(knobs.week_prior_posts[expert])
        weight = maturity * weights[OWN + expert]
        rest -= weight
        for hour in range(24):
            scale = weight / (_over_weekdays(counts, hour) + prior)
            for day in range(7):
                at = 24 * day + hour
                factor[at] += np.float32(scale) * (counts[at] + prior * np.float32(common[at]))
    add(factor, common, rest)
    unit, total = np.float32(1) / rhythm.by_slot[DAY_SLOTS], np.float32(0.0)
    for day in range(7):
        for hour in range(24):
            at = 24 * day + hour
            factor[at] *= unit
            rhythm.by_hour[at] = total - factor[at] * rhythm.by_slot[hour * HOUR_SLOTS]
            total = rhythm.by_hour[at] + factor[at] * rhythm.by_slot[(hour + 1) * HOUR_SLOTS]


@inlined
def _between_knots(profile: Floats, slot: int) -> float:
    knot, along = slot // _KNOT_SLOTS, (slot % _KNOT_SLOTS + 0.5) / _KNOT_SLOTS
    return float(profile[knot] + along * (profile[(knot + 1) % DAY_KNOTS] - profile[knot]))


@inlined
def _over_weekdays(counts: Floats, hour: int) -> float:
    total = np.float32(0.0)
    for day in range(7):
        total += counts[24 * day + hour]
    return float(total / 7)


@kernel
def _maturity(knobs: Record, rhythm: Record) -> float:
    """Say how far to believe the feed's own week: not at all until every weekday was seen."""
    weeks = max((rhythm.last_learned - rhythm.first_learned) / WEEK - 6 / 7, 0.0)
    return float(weeks**2 / (weeks**2 + knobs.week_prior_weeks**2))
