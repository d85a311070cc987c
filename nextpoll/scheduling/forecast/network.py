"""Trains the outlook's network on what followed the policy's own polls."""

import math

import numpy as np
from numpy.typing import NDArray

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled, kernel
from nextpoll.scheduling.forecast.activity import OUTPUT_LIMIT
from nextpoll.scheduling.forecast.layout import (
    DAY_TICKS,
    FEATURES,
    FEED,
    LEADS,
    MODEL,
    NETWORK,
    Record,
)
from nextpoll.scheduling.forecast.rhythm import clock, tick_of
from nextpoll.scheduling.forecast.step import step
from nextpoll.scheduling.forecast.summer_time import local_time
from nextpoll.scheduling.policy import CONSTANTS, LONGEST_INTERVAL, Policy, bounded
from nextpoll.times import DAY, MINUTE

# The future is scored in spans that end this many ticks ahead.
_EDGES = np.array([0, 5, 12, 25, 50, 90, 150, 240, 400, 720, 1200, 2160, 4320, 10_080])
_SPANS = len(_EDGES) - 1
_WALL_DAYS = (np.diff(_EDGES) / DAY_TICKS).astype(np.float32)
_SPAN_OF_LEADS = np.array(
    [np.interp((_EDGES[1:] + _EDGES[:-1]) / 2, LEADS, unit) for unit in np.eye(len(LEADS))],
    np.float32,
)
_OWN_DAYS, _POSTS, _WEIGHT = (FEATURES + part * _SPANS for part in range(3))
_EXAMPLE_SIZE = FEATURES + 3 * _SPANS
# A span's weight falls to 1/e this many intervals ahead. Far spans keep a trace of it.
_RELEVANT_INTERVALS = 1.5
_FAR_RELEVANCE = 0.003
# Adam's batch, and the weights of the newest gradient in its two running means.
_BATCH = 512
_MEAN_STEP, _SQUARE_STEP = 0.1, 0.002
# Picks polls evenly, yet in step with no daily pattern.
_GOLDEN = (math.sqrt(5) - 1) / 2

Examples = NDArray[np.float32]
"""A row per poll: the features, then for each span its days on the feed's clock, its posts in
days of the usual rate, and its weight."""


def examples_from(policy: Policy, posts: Ints, warm_up: int, every: int, most: int) -> Examples:
    """Replay one feed, and describe one poll in ``every``."""
    examples = np.empty((most, _EXAMPLE_SIZE), np.float32)
    count = _record(policy.parameters(), policy.new_state(), posts, warm_up, every, examples)
    # The loss is then in polls, so that examples from different prices can be pooled.
    examples[:count, _WEIGHT:] *= math.sqrt(DAY / policy.price)
    return examples[:count].copy()


@compiled
def _record(
    parameters: Floats, state: Floats, posts: Ints, warm_up: int, every: int, examples: Examples
) -> int:
    feed, summer = state.view(FEED)[0], parameters[CONSTANTS:].view(MODEL)[0].common.summer
    now = posts[warm_up - 1] + 1
    known = polls = count = 0
    while now <= posts[-1] and count < len(examples):
        seen = known
        while posts[known] < now:
            known += 1
        wanted = step(parameters, state, now, posts, known, known - seen)
        interval = bounded(wanted, LONGEST_INTERVAL)
        polls += 1
        if polls * _GOLDEN % 1 < 1 / every:
            _fill(feed, summer, now, interval, posts, known, examples[count])
            count += 1
        now += interval
    return count


@kernel
def _fill(
    feed: Record,
    summer: Floats,
    now: int,
    interval: int,
    posts: Ints,
    known: int,
    example: Examples,
) -> None:
    for feature in range(FEATURES):
        example[feature] = feed.outlook.features[feature]
    shift = local_time(summer, now) - now
    tick, rate = tick_of(now + shift), feed.outlook.usual_rate
    for span in range(_SPANS):
        start, end = tick + _EDGES[span], tick + _EDGES[span + 1]
        before = known
        while known < len(posts) and tick_of(posts[known] + shift) < end:
            known += 1
        example[_OWN_DAYS + span] = max(clock(feed.rhythm, end) - clock(feed.rhythm, start), 0.0)
        example[_POSTS + span] = (known - before) / rate
        # A span matters as far as it lies within the next few intervals, and the feed's history.
        near, far = _EDGES[span] * MINUTE / interval, _EDGES[span + 1] * MINUTE / interval
        fall = math.exp(-near / _RELEVANT_INTERVALS) - math.exp(-far / _RELEVANT_INTERVALS)
        relevance = fall / (far - near) + _FAR_RELEVANCE / far
        observed = known < len(posts)
        example[_WEIGHT + span] = observed * relevance * math.sqrt(rate * _WALL_DAYS[span])


def loss_and_gradient(network: Record, examples: Examples) -> tuple[float, Floats]:
    """Return the network's loss on the examples, and its gradient by the weights.

    Polling a span for ``m`` expected posts, when ``y`` come, costs ``y / sqrt(m) + sqrt(m)``. That
    is the Tweedie deviance of power 1.5: least at the true mean like the likelihood, but it weighs
    busy and quiet times as the delay does.
    """
    features, own_days, posts, weight = np.split(examples, [_OWN_DAYS, _POSTS, _WEIGHT], axis=1)
    inner, inner_bias, outer, outer_bias = (part.astype(np.float32) for part in network.item())
    hidden = np.maximum(features @ inner.T + inner_bias, 0)
    rates = np.exp((hidden @ outer.T + outer_bias).clip(-OUTPUT_LIMIT, OUTPUT_LIMIT))
    rhythmic, steady = np.hsplit(rates, 2)
    expected = rhythmic @ _SPAN_OF_LEADS * own_days + steady @ _SPAN_OF_LEADS * _WALL_DAYS
    scale = weight / np.sqrt(expected)
    slope = 0.5 * scale * (1 - posts / expected)
    by_output = rates * np.hstack(
        [slope * own_days @ _SPAN_OF_LEADS.T, slope * _WALL_DAYS @ _SPAN_OF_LEADS.T]
    )
    by_hidden = by_output @ outer * (hidden > 0)
    parts = (by_hidden.T @ features, by_hidden.sum(0), by_output.T @ hidden, by_output.sum(0))
    return float((scale * (posts + expected)).sum()), np.concatenate(parts, axis=None)


def trained(
    start: Floats,
    examples: Examples,
    passes: int,
    rate: float,
    pull: float,
    rng: np.random.Generator,
) -> Floats:
    """Train by Adam from the weights ``start``, with a pull back toward them."""
    weights = start.copy()
    network = weights.view(NETWORK)[0]
    mean, square = np.zeros_like(start), np.zeros_like(start)
    steps = passes * len(examples) // _BATCH
    for done in range(steps):
        _, gradient = loss_and_gradient(network, examples[rng.integers(len(examples), size=_BATCH)])
        mean += _MEAN_STEP * (gradient - mean)
        square += max(_SQUARE_STEP, 1 / (done + 1)) * (gradient**2 - square)
        direction = mean / (np.sqrt(square) + 1e-9) + pull * (weights - start)
        weights -= rate * (1 - done / steps) * direction
    return weights
