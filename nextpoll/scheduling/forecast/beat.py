"""Feeds that post at a steady gap that fits no cycle, such as every 7 hours or every third day."""

import math

from nextpoll.compiled import kernel
from nextpoll.scheduling.forecast.layout import Record
from nextpoll.times import MINUTE

_SAME_BATCH = 3 * MINUTE
# A post is on the beat if its gap is off by less than this share.
_ON_BEAT = 0.15
# The weight of the newest gap in the running means.
_STEP = 0.12
# Once fewer posts keep the beat, the newest gap becomes the beat, with this share as its jitter.
_LOST = 0.3
_FIRST_JITTER = 0.01
# Random gaps hardly ever keep the beat this often.
_CHANCE = 0.7


@kernel
def hear(beat: Record, time: int) -> None:
    """Follow the gap, its jitter, and the share of recent posts that kept it."""
    gap = time - beat.last
    if gap < _SAME_BATCH:
        return
    error = gap - beat.gap
    if abs(error) < _ON_BEAT * beat.gap:
        beat.kept += _STEP * (1 - beat.kept)
        beat.gap += _STEP * error
        beat.jitter += _STEP * (abs(error) - beat.jitter)
    else:
        beat.kept -= _STEP * beat.kept
        if beat.kept < _LOST:
            beat.gap, beat.jitter = gap, _FIRST_JITTER * gap
    beat.last = time


@kernel
def steadiness(beat: Record, now: int) -> float:
    """Return how sure the beat is, from 0 to 1. Each missed beat halves it."""
    if beat.kept <= _CHANCE:
        return 0.0
    missed = math.floor(abs(now - beat.last) / beat.gap)
    return float((beat.kept - _CHANCE) / (1 - _CHANCE) * math.exp2(-missed))


@kernel
def beats_until(beat: Record, time: float) -> float:
    """Return the posts expected since the last one: a staircase, whose steps blur with distance."""
    beats = (time - beat.last) / beat.gap
    nearest = max(math.floor(beats + 0.5), 1)
    blur = min((5 * beat.jitter * math.sqrt(nearest) + 1) / beat.gap, 1.0)
    return float(nearest - 1 + min(max(0.5 + (beats - nearest) / blur, 0.0), 1.0))
