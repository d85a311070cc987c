"""Carries a policy's state and a feed's recent post times from one live step to the next."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nextpoll.arrays import Ints
from nextpoll.posts import is_credible
from nextpoll.scheduling.policy import LOOK_BACK, Policy
from nextpoll.times import DAY

_FEWEST_POSTS = 10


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
        return np.frombuffer(self.times, "<i8")

    def suits(self, policy: Policy) -> bool:
        return self.policy == _label(policy) and len(self.state) == 8 * policy.state_size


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


def step(
    policy: Policy, memory: Memory | None, times: Ints, post_count: int, now: int, weight: float
) -> tuple[int, Memory]:
    """Return the seconds to wait, and a new memory. Without one, pass all the feed's times."""
    times = np.minimum(times, now - 1)  # Another worker's clock may be ahead.
    state = np.frombuffer(memory.state, "<f8").astype(np.float64) if memory else policy.new_state()
    fresh = len(times)
    if memory and len(before := memory.recent):
        # A post that turns up late, behind newer ones, is history and not news.
        fresh = max(0, _count_since(times, before[-1]) - _count_since(before, before[-1]))
    seconds = policy.advance(state, now, times, fresh, weight)
    kept = max(_count_since(times, now - LOOK_BACK), policy.window, _FEWEST_POSTS)
    stored = (np.asarray(state, "<f8").tobytes(), np.asarray(times[-kept:], "<i8").tobytes())
    return seconds, Memory(_label(policy), *stored, post_count)


def posts_per_day(times: Ints, now: int) -> float:
    """Estimate the rate over 30 days. It is never zero, so that a silent feed's turn comes too."""
    watched = min(LOOK_BACK, now - int(times[0])) if len(times) else LOOK_BACK
    return (_count_since(times, now - LOOK_BACK) + 0.5) / (watched / DAY + 0.5)


def _label(policy: Policy) -> str:
    return f"{policy.name}/{policy.format}"


def _count_since(times: Ints, start: int) -> int:
    return len(times) - int(times.searchsorted(start))
