"""Replays the forecast over feeds that share probes."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np
from numba import types

from nextpoll.arrays import Floats, Ints
from nextpoll.errors import NextpollError
from nextpoll.scheduling.batches import loop
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.layout import GROUP, WATCH
from nextpoll.scheduling.batches.purse import Course, Purse, Tally
from nextpoll.scheduling.cores import on_all_cores
from nextpoll.scheduling.forecast.layout import ACTIVITY, FEED, MODEL
from nextpoll.scheduling.forecast.step import step
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.policy import CONSTANTS, LONGEST_INTERVAL, SHORTEST_INTERVAL, Policy
from nextpoll.scheduling.replay import Overflow, Replay
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

# More feeds than this are dealt into groups that run side by side. Probes are as full in each.
_GROUP_FEEDS = 1024
_GROUP_PROBES = 32
# The price is set anew after each stretch, whose length is this share of the time so far.
_STRETCH_SHARE = 1 / 64
_MOST_FEED_MINUTES = 4_000_000


@dataclass(frozen=True, eq=False)
class BatchedReplay:
    """A replay that is yet to be run. ``weights`` and ``longest`` are as for one without batches.

    With a ``budget``, the policy's price is only where it starts. A ``Purse`` then corrects it.
    """

    policy: Policy
    histories: Histories
    batching: Batching
    overflow: Overflow = "none"
    weights: Floats | None = None
    longest: Ints | None = None
    budget: float | None = None
    course: Course | None = None

    def __post_init__(self) -> None:
        if not takes_batches(self.policy):
            raise NextpollError(
                f"{self.policy.name} cannot say which feeds should fill a probe. "
                "Use the policy forecast, or leave out the batch."
            )

    def at_price(self, price: float) -> "BatchedReplay":
        return replace(self, policy=replace(self.policy, price=price))

    def with_course(self) -> "BatchedReplay":
        """Note how these feeds spend over time, for a replay of others that is to hold a budget."""
        tallies = [tally for tally, _ in self._stretches(self._posts(), keeps_log=False)]
        return replace(self, course=Course.of(tallies))

    def outcome(self) -> Replay:
        """Run it. Each probe counts among the requests of one of its feeds."""
        posts = self._posts()
        for _ in self._stretches(posts, keeps_log=False):
            pass
        return Replay(self.histories, posts.delay_seconds, posts.requests, posts.lost)

    def log(self) -> Iterator[loop.Records]:
        """Run it, and yield its requests in pieces of ``loop.ENTRY``, in the order of time."""
        for _, parts in self._stretches(self._posts(), keeps_log=True):
            entries = np.concatenate(parts)
            yield entries[np.argsort(entries["sent_at"], kind="stable")]

    def _stretches(
        self, posts: loop.Posts, keeps_log: bool
    ) -> Iterator[tuple[Tally, list[loop.Records]]]:
        sources = self._sources()
        most_minutes = max(_MOST_FEED_MINUTES // len(sources), 1)
        count = math.ceil(len(sources) / max(_GROUP_FEEDS, _GROUP_PROBES * self.batching.size))
        # In a minute, a feed has at most a fetch, a place in a probe, and that probe's pages.
        entries = 3 * (most_minutes + 1) * keeps_log
        groups = [self._group(sources[number::count], entries) for number in range(count)]
        rooms = [room for *_, room in groups]
        run = _compiled_for(*map(numba.typeof, (posts, *groups[0])))
        purse = Purse(self.budget or 0, math.log(self.policy.price), self.course)
        start = until = int(sources["set_up_at"].min())
        while any(
            room.run["count"] or room.run["joined"] < len(f.sources) for f, _, room in groups
        ):
            stretch = min(max((until - start) * _STRETCH_SHARE, HOUR), WEEK, most_minutes * MINUTE)
            until += int(stretch)
            on_all_cores(lambda group, end=until: run(step, end, posts, *group), groups)  # type: ignore[misc]
            runs = np.concatenate([room.run for room in rooms])
            feed_days = runs["feed_minutes"].sum() * MINUTE / DAY
            tally = Tally(until, runs["requests"].sum(), feed_days, runs["count"].sum())
            yield tally, [room.log[: room.run["logged"][0]] for room in rooms]
            price = purse.price_after(tally) if self.budget else self.policy.price
            for room in rooms:
                room.group["price"], room.run["logged"] = price, 0

    def _posts(self) -> loop.Posts:
        times, stated = self.histories.times, self.histories.stated
        known = np.empty(len(times) * (self.policy.objective == "feeds"), np.int64)
        delays, requests = np.zeros((2, len(times)), np.int32)
        lost = np.zeros(len(times), np.bool_)
        return loop.Posts(times, times if stated is None else stated, known, delays, requests, lost)

    def _sources(self) -> loop.Records:
        histories = self.histories
        if self.policy.window < 1 or (histories.post_counts < WARM_UP_POSTS).any():
            raise NextpollError(
                f"Replay needs a window of at least 1 and {WARM_UP_POSTS} posts per feed for the "
                "warm-up. Leave out shorter feeds."
            )
        sources = np.zeros(len(histories), loop.SOURCE)
        sources["number"], sources["end"] = np.arange(len(histories)), histories.offsets[1:]
        sources["start"] = sources["unseen"] = sources["uncounted"] = histories.offsets[:-1]
        sources["set_up_at"] = histories.times[sources["start"] + WARM_UP_POSTS - 1] + 1
        sources["weight"] = 1.0 if self.weights is None else self.weights
        longest = LONGEST_INTERVAL if self.longest is None else self.longest
        sources["longest"] = np.clip(longest, SHORTEST_INTERVAL, LONGEST_INTERVAL)
        return sources

    def _group(
        self, sources: loop.Records, entries_per_feed: int
    ) -> tuple[loop.Feeds, loop.Slots, loop.Room]:
        count, policy = len(sources), self.policy
        sources = sources[np.argsort(sources["set_up_at"], kind="stable")]
        states = np.zeros((count, policy.state_size))
        feeds = loop.Feeds(sources, np.zeros(count, WATCH), states, states.reshape(-1).view(FEED))
        whole, real = np.zeros((3, count), np.int64), np.zeros((4, count))
        slots = loop.Slots(whole[0], real[0], real[1], real[2], whole[1], real[3], whole[2])
        capacity = policy.window if self.overflow == "lose" else 0
        parameters = replace(policy, capacity=capacity).parameters()
        run = np.zeros(1, loop.RUN)
        run["counts_pages"], run["by_feeds"] = self.overflow == "pages", policy.objective == "feeds"
        room = loop.Room(
            parameters,
            parameters[CONSTANTS:].view(MODEL),
            new_group(self.batching, count, policy.price),
            run,
            np.zeros(1, ACTIVITY),
            np.empty((sources["end"] - sources["start"]).max(), np.int64),
            np.empty(entries_per_feed * count, loop.ENTRY),
        )
        return feeds, slots, room


def takes_batches(policy: Policy) -> bool:
    return policy.step is step


def new_group(batching: Batching, members: int, price: float) -> loop.Records:
    terms = (batching.size, batching.delivers, batching.blind_cost, members, 0, price)
    return np.array([(*terms, 0, 0, 0)], GROUP)


@functools.cache
def _compiled_for(*arguments: Any) -> Any:
    """Compile the loop with its step as a function pointer, which spares compiling that again."""
    floats, whole = types.float64[::1], types.int64
    signature = types.float64(floats, floats, whole, types.int64[::1], whole, whole)
    forecast: Any = step
    forecast.compile(signature.args)
    run: Any = loop.run_until
    return run.compile((types.FunctionType(signature), whole, *arguments))
