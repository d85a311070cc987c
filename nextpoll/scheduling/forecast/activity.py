"""How much a feed is posting: decayed counts, and the outlook that a network draws from them."""

import math

import numpy as np

from nextpoll.arrays import Floats
from nextpoll.compiled import kernel
from nextpoll.scheduling.forecast.layout import (
    DAY_TICKS,
    FEATURES,
    HIDDEN,
    HOUR_TICKS,
    INPUTS,
    MEMORIES,
    OUTPUTS,
    Record,
)
from nextpoll.scheduling.forecast.rhythm import clock, tick_of
from nextpoll.times import DAY

# The first memories run on the wall clock, the others on the feed's own, so that a quiet night
# or weekend is not taken for a lull.
_MEMORY_DAYS = np.array([0.003, 0.015, 0.06, 0.06, 0.2, 0.6, 2.0, 7.0, 150.0, 30.0])
_WALL_MEMORIES = 3
_WEEK = 7
_USUAL = MEMORIES - 1
# Every feed starts as if it had been seen to post this much in this time.
_PRIOR_POSTS = 0.5
_PRIOR_DAYS = 0.25
# Clustering is a mean over about this many posts, in which no single surge counts for more.
_CLUSTERING_POSTS = 150.0
_LARGEST_SURGE = 8.0
# The spans, ahead and behind, over which the network is told the rhythm's pace.
_PACE_TICKS = (HOUR_TICKS, 6 * HOUR_TICKS, -2 * HOUR_TICKS, -9 * HOUR_TICKS)
# The network gives logarithms of rates, which are cut off at this size.
OUTPUT_LIMIT = 12.0
# For a feed unlike any that it was trained on, the network may foresee next to nothing, and one
# burst in the days until the next poll can outweigh a thousand other feeds. So the outlook never
# falls below this share of the usual rate, or of the last week's if that is lower.
_LEAST_SHARE = 0.1
# The upper half of a float's bits is its logarithm, scaled and shifted, to within 6%. That is
# close enough here, and several times as fast as log and exp.
_MEAN_EXCESS = 1.04
_BITS_OF_ONE = 0x3FF00000
_LOG_PER_BIT = math.log(2) / 2**20


@kernel
def advance(feed: Record, time: int) -> None:
    """Let the counts decay until ``time``."""
    activity = feed.activity
    if time <= activity.updated:
        return
    wall = (time - activity.updated) / DAY
    own = max(
        clock(feed.rhythm, tick_of(time)) - clock(feed.rhythm, tick_of(activity.updated)), 0.0
    )
    for memory in range(MEMORIES):
        x = (wall if memory < _WALL_MEMORIES else own) * (1 / _MEMORY_DAYS[memory])
        kept = 1 / (1 + x * (1 + x * (0.5 + x * 0.25)))  # Close to exp(-x), and far cheaper.
        activity.counts[memory] *= kept
        activity.exposure[memory] = activity.exposure[memory] * kept + _MEMORY_DAYS[memory] * (
            1 - kept
        )
    activity.updated = time


@kernel
def count_post(activity: Record, time: int) -> None:
    """Count a post, and update the mean surge before posts: above 1 if bursty, else below."""
    activity.posts += 1
    rate, step = _usual_rate(activity), 1 / min(activity.posts + 3, _CLUSTERING_POSTS)
    for memory in range(MEMORIES):
        excess = min(_surge(activity, memory, rate), _LARGEST_SURGE) - 1
        activity.clustering[memory] += step * (excess - activity.clustering[memory])
        activity.counts[memory] += 1
    activity.last_post = max(activity.last_post, time)


@kernel
def look_ahead(model: Record, feed: Record, now: int) -> None:
    """Set the outlook: for each lead, posts per day of the feed's clock, then of the wall clock."""
    network, outlook = model.network, feed.outlook
    _describe(feed, now)
    rates = outlook.rates
    _layer(outlook.features, network.hidden_weights, network.hidden_bias, outlook.hidden)
    for unit in range(HIDDEN):
        outlook.hidden[unit] = max(outlook.hidden[unit], 0.0)
    _layer(outlook.hidden, network.output_weights, network.output_bias, rates)
    bits = rates.view(np.int64)
    for output in range(OUTPUTS):
        log_rate = min(max(rates[output], -OUTPUT_LIMIT), OUTPUT_LIMIT)
        bits[output] = int(log_rate / _LOG_PER_BIT + _BITS_OF_ONE) << 32
        rates[output] *= model.knobs.gain[output] * outlook.usual_rate / _MEAN_EXCESS
    least = (
        _LEAST_SHARE
        * outlook.usual_rate
        * min(_surge(feed.activity, _WEEK, outlook.usual_rate), 1.0)
    )
    for lead in range(OUTPUTS // 2):
        rates[lead] = max(rates[lead], least - rates[OUTPUTS // 2 + lead])


@kernel
def _layer(inputs: Floats, weights: Floats, bias: Floats, outputs: Floats) -> None:
    for output in range(len(outputs)):
        total = bias[output]
        for index in range(len(inputs)):
            total += inputs[index] * weights[output, index]
        outputs[output] = total


@kernel
def _usual_rate(activity: Record) -> float:
    return float(
        (activity.counts[_USUAL] + _PRIOR_POSTS) / (activity.exposure[_USUAL] + _PRIOR_DAYS)
    )


@kernel
def _surge(activity: Record, memory: int, rate: float) -> float:
    """Return the recent posts over what the usual rate would have brought."""
    return float(
        (activity.counts[memory] + _PRIOR_POSTS) / (rate * activity.exposure[memory] + _PRIOR_POSTS)
    )


@kernel
def _describe(feed: Record, now: int) -> None:
    """Set the network's inputs, none of which knows the time zone.

    Each has the form ``min(value, cap) / typical + floor``. The cap keeps an old feed within what
    the network was trained on, and the floor keeps the logarithm finite. A root or a square only
    scales the logarithm. The weights were trained on exactly these: retrain after any change.
    """
    activity, rhythm, features = feed.activity, feed.rhythm, feed.outlook.features
    inputs = features.view(INPUTS)[0]
    rate = feed.outlook.usual_rate = _usual_rate(activity)
    for memory in range(_USUAL):
        inputs.surge[memory] = _surge(activity, memory, rate)
    for memory in range(MEMORIES):
        inputs.clustering[memory] = (1 + activity.clustering[memory]) ** 2
    tick = tick_of(now)
    own_now = clock(rhythm, tick)
    inputs.usual_rate = math.sqrt(rate)
    inputs.silent_days = math.sqrt(min(abs(now - activity.last_post) / DAY, 400.0) * 4 + 0.002)
    own_silence = abs(own_now - clock(rhythm, tick_of(activity.last_post)))
    inputs.posts_overdue = math.sqrt(min(rate * own_silence, 100.0) + 0.01)
    inputs.days_watched = math.sqrt(min(abs(now - activity.started) / DAY, 100.0) / 50 + 0.005)
    inputs.posts_seen = math.sqrt(min(activity.posts + 1, 300.0) / 150)
    for index, ticks in enumerate(_PACE_TICKS):
        inputs.pace[index] = (clock(rhythm, tick + ticks) - own_now) * (DAY_TICKS / ticks) + 0.1
    # A rhythm that has been judged on few posts counts as one with many strays.
    inputs.strays = math.sqrt(25 * rhythm.strays + 10 / (rhythm.judged + 10))
    inputs.skill = 0.5 * rhythm.skill + 0.1
    bits = features.view(np.int64)
    for feature in range(FEATURES):
        features[feature] = (np.int32(bits[feature] >> 32) - _BITS_OF_ONE) * _LOG_PER_BIT
