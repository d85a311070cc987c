"""Replays a policy over histories. It keeps three numbers per post and none per poll."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numba import types
from numpy.typing import NDArray

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.errors import NextpollError
from nextpoll.scheduling.cores import on_all_cores, slices
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.intake import feed_price_factor, take_in
from nextpoll.scheduling.policy import (
    LONGEST_INTERVAL,
    PRICE,
    SHORTEST_INTERVAL,
    WINDOW,
    Policy,
    Step,
    bounded,
    first_since,
)

Overflow = Literal["none", "pages", "lose"]
"""When a poll finds more than a window of posts: nothing, further requests, or lost posts."""

Counts = NDArray[np.int32]

UNSCORED = -1

_NONE, _PAGES, _LOSE = range(3)
_OVERFLOW = {"none": _NONE, "pages": _PAGES, "lose": _LOSE}
_NO_LOG = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Replay:
    """The outcome of a replay, in arrays that run parallel to ``histories.times``.

    ``delay_seconds`` runs from when a post showed to the next poll, even if that came too late and
    the post was ``lost``. It is ``UNSCORED`` for the warm-up.
    ``requests`` is, at the oldest post that a poll found, the requests made since the last poll
    that found any, this one included; elsewhere 0.
    """

    histories: Histories
    delay_seconds: Counts
    requests: Counts
    lost: Bools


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
    if overflow == "lose":
        policy = replace(policy, capacity=policy.window)
    times = histories.times
    stated = times if histories.stated is None else histories.stated
    results = (np.empty(len(times), np.int32), np.zeros(len(times), np.int32))
    outcome = Replay(histories, *results, np.zeros(len(times), np.bool_))
    rules = (_OVERFLOW[overflow], warm_up, policy.as_found, policy.objective == "feeds")
    loop = _loop_for(policy.step)

    def run_part(part: slice) -> None:
        offsets = histories.offsets[part.start : part.stop + 1]
        room = np.empty((2, np.diff(offsets).max()), np.int64)
        setup = (policy.step, policy.parameters(), policy.new_state(), *rules, *room)
        loop(*setup, times, stated, offsets, prices[part], caps[part], *results, outcome.lost, log)

    on_all_cores(run_part, slices(count))
    return outcome


def poll_times(policy: Policy, posts: Ints | Histories, **options: Any) -> Ints:
    """Return the time of every poll of one feed, the set-up poll first. See ``replay``."""
    feed = posts if isinstance(posts, Histories) else Histories.of({"": posts})
    log = np.full(int(np.ptp(feed.times)) // SHORTEST_INTERVAL + 3, feed.times[0])
    replay(policy, feed, log=log, **options)
    return np.asarray(log[log > feed.times[0]])


@functools.cache
def _loop_for(step: Any) -> Any:
    """Compile the loop, once for all policies, since it takes its step as a function pointer."""
    floats, ints, counts = types.float64[::1], types.int64[::1], types.int32[::1]
    whole, flag = types.int64, types.boolean
    step_signature = types.float64(floats, floats, whole, ints, whole, whole)
    step.compile(step_signature.args)
    setup = (types.FunctionType(step_signature), floats, floats, whole, whole, flag, flag)
    feeds = (ints, ints, ints, floats, ints)
    loop: Any = _replay_feeds
    return loop.compile((*setup, ints, ints, *feeds, counts, counts, flag[::1], ints))


@compiled_in_place
def _replay_feeds(
    step: Step,
    parameters: Floats,
    state: Floats,
    overflow: int,
    warm_up: int,
    as_found: bool,
    by_feeds: bool,
    posts: Ints,
    found: Ints,
    times: Ints,
    stated: Ints,
    offsets: Ints,
    prices: Floats,
    caps: Ints,
    delay_seconds: Counts,
    requests: Counts,
    lost: Bools,
    log: Ints,
) -> None:
    """Run the feeds in turn. The step sees only ``posts`` and ``found``, which polls fill."""
    window = int(parameters[WINDOW])
    polls = 0
    for feed in range(len(prices)):
        start, end, longest = offsets[feed], offsets[feed + 1], caps[feed]
        parameters[PRICE] = prices[feed]
        for slot in range(len(state)):
            state[slot] = 0.0
        now = times[start + warm_up - 1] + 1
        unseen = start + fetch_shown(times, stated, start, end, now, found, delay_seconds)
        for index in range(start, unseen):
            delay_seconds[index] = UNSCORED
        # At a first look, a date that lies ahead says nothing of when the post appeared.
        count = first_since(found, unseen - start, now + 1)
        known = spent = 0
        while True:
            if polls < len(log):
                log[polls] = now
            polls += 1
            if unseen == end:
                break
            fresh = take_in(posts, known, found, count, now) if count else 0
            known += count
            if by_feeds:
                parameters[PRICE] = prices[feed] * feed_price_factor(posts, known, now)
            if as_found:
                now += bounded(step(parameters, state, now, found, count, count), longest)
            else:
                now += bounded(step(parameters, state, now, posts, known, fresh), longest)
            spent += 1
            count = 0
            if times[unseen] >= now:
                continue
            first, count = (
                unseen,
                fetch_shown(times, stated, unseen, end, now, found, delay_seconds),
            )
            unseen += count
            requests[first] = spent + ((count - 1) // window if overflow == _PAGES else 0)
            spent = 0
            if overflow == _LOSE and count > window:
                lose_oldest(stated[first:unseen], lost[first:unseen], found, window)
                count = window


@compiled_in_place
def fetch_shown(
    times: Ints, stated: Ints, first: int, end: int, now: int, found: Ints, delay_seconds: Counts
) -> int:
    """Put the stated times of the posts that have shown into ``found``, rising, and count them."""
    count, in_order = 0, True
    while first + count < end and times[first + count] < now:
        delay_seconds[first + count] = now - times[first + count]
        found[count] = stated[first + count]
        in_order = in_order and (count == 0 or found[count - 1] <= found[count])
        count += 1
    gap = 1 if in_order else count
    while gap > 1:  # Shell sort, since NumPy's needs an array of its own.
        gap = (gap + 1) // 3
        for index in range(gap, count):
            while index >= gap and found[index - gap] > found[index]:
                found[index - gap], found[index] = found[index], found[index - gap]
                index -= gap
    return count


@compiled_in_place
def lose_oldest(stated: Ints, lost: Bools, found: Ints, window: int) -> None:
    """Keep in ``found`` only the ``window`` posts with the newest dates, and mark the others."""
    excess = len(stated) - window
    oldest_kept = found[excess]
    ties = excess - first_since(found, excess, oldest_kept)
    for index in range(len(stated)):
        lost[index] = stated[index] < oldest_kept or (stated[index] == oldest_kept and ties > 0)
        ties -= stated[index] == oldest_kept
    for index in range(window):
        found[index] = found[excess + index]
