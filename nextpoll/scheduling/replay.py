"""Replays a policy over histories. It keeps two numbers per post and none per poll."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numba import types
from numpy.typing import NDArray

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.errors import NextpollError
from nextpoll.scheduling.cores import on_all_cores, slices
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.policy import (
    LONGEST_INTERVAL,
    PRICE,
    SHORTEST_INTERVAL,
    WINDOW,
    Policy,
    Step,
    bounded,
)

Overflow = Literal["none", "pages", "lose"]
"""When a poll finds more than a window of posts: nothing, further requests, or lost posts."""

Counts = NDArray[np.int32]

UNSCORED = -1
LOST = -2

_NONE, _PAGES, _LOSE = range(3)
_OVERFLOW = {"none": _NONE, "pages": _PAGES, "lose": _LOSE}
_NO_LOG = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Replay:
    """The outcome of a replay, in two arrays that run parallel to ``histories.times``.

    ``delay_seconds`` is ``UNSCORED`` for the warm-up and ``LOST`` for a post that overflowed.
    ``requests`` is, at the oldest post that a poll found, the requests made since the last poll
    that found any, this one included; elsewhere 0.
    """

    histories: Histories
    delay_seconds: Counts
    requests: Counts


def replay(
    policy: Policy,
    histories: Histories,
    *,
    overflow: Overflow = "none",
    weights: Floats | float | None = None,
    longest: Ints | int | None = None,
    warm_up: int = WARM_UP_POSTS,
    log: Ints = _NO_LOG,
) -> Replay:
    """Follow each feed from its set-up poll to the poll that finds its last post, on all cores.

    ``weights`` and ``longest`` are the importance and the longest interval, of each feed or of all.
    The times of a single feed's polls are written to ``log``, as far as it has room.
    """
    count = len(histories)
    if warm_up < 1 or policy.window < 1 or (histories.post_counts < warm_up).any():
        raise NextpollError(
            f"Replay needs a window of at least 1 and {warm_up} posts per feed for the warm-up. "
            "Leave out shorter feeds."
        )
    prices = policy.price / np.broadcast_to(1.0 if weights is None else weights, count)
    caps = np.broadcast_to(LONGEST_INTERVAL if longest is None else longest, count)
    caps = np.clip(caps, SHORTEST_INTERVAL, LONGEST_INTERVAL).astype(np.int64)
    # Losing posts overwrites them, so that the policy cannot learn from them.
    times = histories.times.copy() if overflow == "lose" else histories.times
    outcome = Replay(histories, np.empty(len(times), np.int32), np.zeros(len(times), np.int32))
    loop = _loop_for(policy.step)

    def run_part(part: slice) -> None:
        offsets = histories.offsets[part.start : part.stop + 1]
        setup = (policy.step, policy.parameters(), policy.new_state(), _OVERFLOW[overflow], warm_up)
        feeds = (times, offsets, prices[part], caps[part])
        loop(*setup, *feeds, outcome.delay_seconds, outcome.requests, log)

    on_all_cores(run_part, slices(count))
    return outcome


def poll_times(policy: Policy, posts: Ints, **options: Any) -> Ints:
    """Return the time of every poll of one feed, the set-up poll first. See ``replay``."""
    feed = Histories.of({"": posts})
    log = np.full(int(np.ptp(feed.times)) // SHORTEST_INTERVAL + 3, feed.times[0])
    replay(policy, feed, log=log, **options)
    return np.asarray(log[log > feed.times[0]])


@functools.cache
def _loop_for(step: Any) -> Any:
    """Compile the loop, once for all policies, since it takes its step as a function pointer."""
    floats, ints, counts = types.float64[::1], types.int64[::1], types.int32[::1]
    whole = types.int64
    step_signature = types.float64(floats, floats, whole, ints, whole, whole)
    step.compile(step_signature.args)
    setup = (types.FunctionType(step_signature), floats, floats, whole, whole)
    loop: Any = _replay_feeds
    return loop.compile((*setup, ints, ints, floats, ints, counts, counts, ints))


@compiled_in_place
def _replay_feeds(
    step: Step,
    parameters: Floats,
    state: Floats,
    overflow: int,
    warm_up: int,
    times: Ints,
    offsets: Ints,
    prices: Floats,
    caps: Ints,
    delay_seconds: Counts,
    requests: Counts,
    log: Ints,
) -> None:
    window = int(parameters[WINDOW])
    polls = 0
    for feed in range(len(prices)):
        start, end, longest = offsets[feed], offsets[feed + 1], caps[feed]
        posts = times[start:end]
        parameters[PRICE] = prices[feed]
        for slot in range(len(state)):
            state[slot] = 0.0
        now = posts[warm_up - 1] + 1
        unseen = start
        while unseen < end and times[unseen] < now:
            delay_seconds[unseen] = UNSCORED
            unseen += 1
        known = fresh = unseen - start
        spent = 0
        while True:
            if polls < len(log):
                log[polls] = now
            polls += 1
            if unseen == end:
                break
            now += bounded(step(parameters, state, now, posts, known, fresh), longest)
            spent += 1
            fresh = 0
            if times[unseen] >= now:
                continue
            while unseen < end and times[unseen] < now:
                delay_seconds[unseen] = now - times[unseen]
                unseen += 1
                fresh += 1
            if overflow == _PAGES:
                spent += (fresh - 1) // window
            elif overflow == _LOSE:
                fresh = _lose_oldest(times, delay_seconds, start + known, unseen, fresh, window)
            requests[unseen - fresh] = spent
            known += fresh
            spent = 0


@compiled_in_place
def _lose_oldest(
    times: Ints, delay_seconds: Counts, known_end: int, unseen: int, found: int, window: int
) -> int:
    """Keep the newest ``window`` of the posts found, moved up to follow the known ones."""
    kept = min(found, window)
    for index in range(unseen - found, unseen - kept):
        delay_seconds[index] = LOST
    for index in range(kept):
        times[known_end + index] = times[unseen - kept + index]
    return kept
