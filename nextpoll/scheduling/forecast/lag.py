"""How long after its stated time a feed's post can be fetched, learned from the feed's own polls.

A post stated at t, missed at p and found at q had a lag between p - t and q - t. Two sets of odds
follow such evidence by Bayes' rule. One is over half hours, for wrong zones and slow editors. The
other is over the seconds that remain, for caches, queues and wrong clocks. No evidence is certain,
so a backdated post changes little, and each poll mixes in the prior, so an old lag is forgotten.
"""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import inlined, kernel
from nextpoll.scheduling.forecast.layout import LAG_RESTS, LAG_SHIFTS, Record
from nextpoll.times import HOUR, MINUTE

_HALF_HOUR = 30 * MINUTE
_SHIFTS = np.arange(LAG_SHIFTS) * _HALF_HOUR - 14 * HOUR
_RESTS = (np.arange(LAG_RESTS) * 10 - 2 * MINUTE).astype(np.float32)
_EARLIEST, _LATEST = float(_RESTS[0]), float(_RESTS[-1])
_PER_REST = 1 / np.maximum(_RESTS, 1)


def _prior(is_zero: Floats, zero_share: float, others: Floats) -> Floats:
    others = np.where(is_zero, 0, others)
    odds = np.where(is_zero, zero_share, (1 - zero_share) * others / others.sum())
    return np.asarray(odds, np.float32)


_SHIFT_PRIOR = _prior(_SHIFTS == 0, 0.9, np.where(_SHIFTS % HOUR, 1, 2) / (abs(_SHIFTS) + 2 * HOUR))
_REST_PRIOR = _prior(_RESTS == 0, 0.5, np.where(_RESTS < 0, 0.1, 1) / (abs(_RESTS) + MINUTE))
_FORGETTING = 0.002
# How likely a post is to contradict the true shift, and the true rest.
_STRAY_SHIFT = 0.15
_STRAY_REST = 0.03
# Behind a cache, the lag is only the longest wait. This share of posts may show at any time before.
_SOONER = 0.3
# Polls wait for this quantile of the rest. Each post on a timetable then narrows it, and few are
# missed on the way.
_CAUTION = 0.75


@kernel
def assume(lag: Record, is_prompt: bool) -> None:
    """Start from the prior, or from a feed that has been met on the second for a while."""
    _restart(lag.shift_odds, _SHIFT_PRIOR)
    _restart(lag.rest_odds, _REST_PRIOR)
    for _ in range(3 * is_prompt):
        _weigh_rests(lag.rest_odds, -np.inf, 1.0)
    lag.rest = _RESTS[_quantile(lag.rest_odds, _CAUTION)]


@kernel
def learn_lag(lag: Record, now: int, found: Ints) -> None:
    """Take the evidence of one poll, which counts once however many posts it found."""
    missed_at, middle = int(lag.polled), found[len(found) // 2]
    _weigh_shifts(lag.shift_odds, missed_at - middle, now - middle)
    shift = _SHIFTS[_quantile(lag.shift_odds, 0.5)]
    if shift != lag.shift:
        lag.shift = shift
        _restart(lag.rest_odds, _REST_PRIOR)
    least, most = -np.inf, np.inf
    for stated in found:
        missed_after, found_after = missed_at - stated - shift, now - stated - shift
        if _EARLIEST < missed_after <= _LATEST:
            least = max(least, missed_after)
        if _EARLIEST < found_after <= _LATEST:
            most = min(most, found_after)
    if least > -np.inf or most < np.inf:
        _weigh_rests(lag.rest_odds, least, most)
    lag.rest = _RESTS[_quantile(lag.rest_odds, _CAUTION)]


@inlined
def _weigh_shifts(odds: Floats, least: int, most: int) -> None:
    for index in range(LAG_SHIFTS):
        start = _SHIFTS[index] + _EARLIEST
        fits = (start < most) & (least < start + _HALF_HOUR)
        odds[index] *= np.float32(1.0 if fits else _STRAY_SHIFT)
    _forget(odds, _SHIFT_PRIOR)


@kernel
def _weigh_rests(odds: Floats, least: float, most: float) -> None:
    """Weigh that one post had a lag of at least ``least``, and one of less than ``most``."""
    for index in range(LAG_RESTS):
        missed, found = 1 - _shown_by(index, least), _shown_by(index, most)
        odds[index] *= np.float32((missed + _STRAY_REST) * (found + _STRAY_REST))
    _forget(odds, _REST_PRIOR)


@inlined
def _shown_by(index: int, seconds: float) -> float:
    """Return the share of posts that show within these seconds, if this rest is the true one."""
    return 1.0 if _RESTS[index] < seconds else _SOONER * max(seconds, 0.0) * _PER_REST[index]


@inlined
def _restart(odds: Floats, prior: Floats) -> None:
    for index in range(len(prior)):
        odds[index] = prior[index]


@inlined
def _forget(odds: Floats, prior: Floats) -> None:
    total = np.float32(0.0)
    for index in range(len(prior)):
        total += odds[index]
    kept = np.float32((1 - _FORGETTING) / total)
    for index in range(len(prior)):
        odds[index] = odds[index] * kept + np.float32(_FORGETTING) * prior[index]


@inlined
def _quantile(odds: Floats, share: float) -> int:
    for index in range(len(odds) - 1):
        share -= odds[index]
        if share <= 0:
            return index
    return len(odds) - 1
