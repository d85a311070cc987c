"""Carries a policy's state and a feed's recent post times from one live step to the next."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from nextpoll.arrays import Ints
from nextpoll.posts import is_credible
from nextpoll.scheduling.intake import RATE_POSTS, feed_price_factor, take_in
from nextpoll.scheduling.policy import (
    CAPACITY,
    FEWEST_POSTS,
    LONGEST_INTERVAL,
    LOOK_BACK,
    Policy,
    bounded,
)
from nextpoll.times import DAY

NO_TIMES = np.empty(0, np.int64)
_DOUBLE, _WHOLE = np.dtype("<f8"), np.dtype("<i8")


@dataclass(frozen=True, slots=True)
class Memory:
    """What is kept of a feed between two steps of its policy.

    ``policy`` is that policy's name and format, such as ``forecast/1``. ``state`` and ``times`` are
    little-endian doubles and 64-bit integers.
    ``post_count`` is how many posts the feed had; with any other number, ``times`` are stale.
    """

    policy: str
    state: bytes
    times: bytes
    post_count: int

    @property
    def recent(self) -> Ints:
        return np.frombuffer(self.times, _WHOLE)

    def suits(self, policy: Policy) -> bool:
        if self.policy == _label(policy):
            return len(self.state) == 8 * policy.state_size
        is_earlier = any(self.policy == f"{policy.name}/{each}" for each in policy.grown_from)
        return is_earlier and len(self.state) <= 8 * policy.state_size


def activity_times(posts: Iterable[tuple[int | None, int]], first_look: int | None) -> Ints:
    """Return the posts' effective times, rising, from their dates and when each was first seen.

    One without a credible date is left out if it was there at the ``first_look`` at its feed, which
    says nothing of when it appeared. A policy needs each post to lie before the poll that found it.
    """
    times = []
    for stated, seen in posts:
        if stated is not None and is_credible(stated, seen):
            times.append(min(stated, seen - 1))
        elif seen != first_look:
            times.append(seen - 1)
    return np.sort(np.array(times, np.int64))


def stated_times(posts: Iterable[tuple[int | None, int]]) -> Ints:
    """Return new posts' dates, rising, even those ahead. One without dates from its sight."""
    times = [seen - 1 if stated is None or stated < 0 else stated for stated, seen in posts]
    return np.array(sorted(times), np.int64) if times else NO_TIMES


def step(
    policy: Policy,
    memory: Memory | None,
    known: Ints,
    found: Ints,
    post_count: int,
    now: int,
    weight: float = 1.0,
    longest: int = LONGEST_INTERVAL,
    capacity: int = 0,
) -> tuple[int, Memory]:
    """Return the seconds to wait, and a new memory, as one turn of the replay's loop does.

    ``known`` are the times of the posts that the memory has taken in, and ``found`` the rising
    dates of those that are new. Without a memory, all the feed's posts count as found.
    """
    stored = (memory.state if memory else b"").ljust(8 * policy.state_size, b"\0")
    state = np.frombuffer(stored, _DOUBLE).astype(np.float64)
    times, fresh = np.minimum(known, now - 1), 0  # Another worker's clock may be ahead.
    if len(found):
        times = np.concatenate([times, found])
        fresh = take_in(times, len(known), found, len(found), now)
    fewest = FEWEST_POSTS
    if policy.objective == "feeds":
        weight, fewest = weight / feed_price_factor(times, len(times), now), RATE_POSTS
    parameters = policy.parameters(weight)
    parameters[CAPACITY] = capacity
    posts, fresh = (found, len(found)) if policy.as_found else (times, fresh)
    seconds = bounded(policy.step(parameters, state, now, posts, len(posts), fresh), longest)
    kept = max(_count_since(times, now - LOOK_BACK), policy.window, fewest)
    stored, recent = (
        np.asarray(state, _DOUBLE).tobytes(),
        np.asarray(times[-kept:], _WHOLE).tobytes(),
    )
    return seconds, Memory(_label(policy), stored, recent, post_count)


def compile_step(policy: Policy) -> None:
    """Take a first step, which may last a minute, so that it need not be inside a transaction."""
    step(replace(policy, objective="feeds"), None, NO_TIMES, np.ones(1, np.int64), 1, DAY)


def posts_per_day(times: Ints, now: int) -> float:
    """Estimate the rate over 30 days. It is never zero, so that a silent feed's turn comes too."""
    watched = min(LOOK_BACK, now - int(times[0])) if len(times) else LOOK_BACK
    return (_count_since(times, now - LOOK_BACK) + 0.5) / (watched / DAY + 0.5)


def _label(policy: Policy) -> str:
    return f"{policy.name}/{policy.format}"


def _count_since(times: Ints, start: int) -> int:
    return len(times) - bisect_left(times.data, start)
