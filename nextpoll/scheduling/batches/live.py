"""The replay's decisions, one look at a time, for a poller that keeps its feeds elsewhere."""

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.decisions import after_fetch, after_probe
from nextpoll.scheduling.batches.filling import fill
from nextpoll.scheduling.batches.layout import GROUP, WATCH
from nextpoll.scheduling.batches.replay import new_group
from nextpoll.scheduling.forecast.layout import ACTIVITY, FEED, MODEL, TICK_MARGIN
from nextpoll.scheduling.intake import feed_price_factor
from nextpoll.scheduling.memory import NO_TIMES, Memory, step
from nextpoll.scheduling.policy import CONSTANTS, LONGEST_INTERVAL, SHORTEST_INTERVAL, Policy
from nextpoll.times import DAY, MINUTE

Evidence = tuple[float, float, float]
"""A group's ``judged``, ``missed`` and ``judged_at``."""

_FETCHED = -1


class Watch:
    """A feed's ``WATCH``. Bytes of another layout are not read, and the feed then starts anew."""

    def __init__(self, stored: bytes = b"") -> None:
        fits = len(stored) == WATCH.itemsize
        self.numbers = np.frombuffer(stored if fits else bytes(WATCH.itemsize), "<f8").copy()
        self._record = self.numbers.view(WATCH)[0]

    def __getitem__(self, name: str) -> float:
        return float(self._record[name])

    def __setitem__(self, name: str, value: float) -> None:
        self._record[name] = value

    def __bytes__(self) -> bytes:
        return self.numbers.tobytes()


class Group:
    """Decides for the feeds that share probes. Each call changes the ``watch`` that it is given."""

    def __init__(
        self, policy: Policy, batching: Batching, members: int, price: float, evidence: Evidence
    ) -> None:
        self._parameters, self._by_feeds = policy.parameters(), policy.objective == "feeds"
        self._numbers = new_group(batching, members, price).view(np.float64)
        self._numbers[-len(evidence) :] = evidence
        self._spare = np.zeros(ACTIVITY.itemsize // 8)

    @property
    def evidence(self) -> Evidence:
        judged, missed, judged_at = self._numbers[-3:].tolist()
        return judged, missed, judged_at

    def fetched(
        self,
        watch: Watch,
        memory: Memory,
        now: int,
        found: Ints,
        counted: int,
        asked: int,
        weight: float,
        probed: int,
    ) -> None:
        """Take a fetch, after the step that made this memory. See ``after_fetch``.

        ``probed`` is how many of the group's feeds are probed at present.
        """
        self._numbers.view(GROUP)["probed"] = probed
        factor = feed_price_factor(memory.recent.copy(), len(memory.recent), now)
        watch["price_factor"] = (factor if self._by_feeds else 1) / weight
        self._look(watch, memory, now, _FETCHED, found, counted, asked)

    def probed(self, watch: Watch, memory: Memory, now: int, count: int) -> None:
        """Take a probe's answer. See ``after_probe``."""
        self._look(watch, memory, now, count, NO_TIMES, 0, 0)

    def _look(
        self, watch: Watch, memory: Memory, now: int, count: int, found: Ints, *more: int
    ) -> None:
        state = np.frombuffer(memory.state, "<f8").astype(np.float64)
        records = (self._parameters, state, watch.numbers, self._numbers, self._spare)
        _look(*records, now, count, found, *more)


class Candidates:
    """The probed feeds of a group, as arrays of their watches' fields."""

    def __init__(
        self, batching: Batching, looked_at: Floats, ripe_seconds: Floats, posts_per_day: Floats
    ) -> None:
        self._batching, count = batching, len(looked_at)
        ranking = np.argsort(posts_per_day, kind="stable")
        self._feeds = (np.array(looked_at, np.float64), 1 / ripe_seconds, ranking, count)
        self._worth, self._chosen = np.empty(count), np.empty(count, np.int64)

    def probes(self, now: int) -> list[list[int]]:
        """Return the positions of the feeds in each probe that is worth sending now."""
        size, delivers = self._batching.size, self._batching.delivers
        count = fill(*self._feeds, now, size, delivers, self._worth, self._chosen)
        return [self._chosen[at : min(at + size, count)].tolist() for at in range(0, count, size)]

    def next_probe_at(self, now: int) -> int:
        """Return the first later minute with a probe, or one a day ahead."""
        first, low, high = next_minute(now), -1, 0
        while high < DAY // MINUTE and not self.probes(first + high * MINUTE):
            low, high = high, min(2 * high + 1, DAY // MINUTE)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.probes(first + middle * MINUTE) else (middle, high)
        return first + high * MINUTE


def next_minute(now: int) -> int:
    """Return the next time at which probes go out: just after what was scheduled for a minute."""
    return ((now - TICK_MARGIN) // MINUTE + 1) * MINUTE + TICK_MARGIN


def compile_batches(policy: Policy) -> None:
    """Take each decision once, which may last a minute, so that none compiles in a transaction."""
    _, memory = step(policy, None, NO_TIMES, np.ones(1, np.int64), 1, DAY)
    group = Group(policy, Batching(2), 2, policy.price, (0, 0, 0))
    group.fetched(Watch(), memory, DAY, NO_TIMES, 0, SHORTEST_INTERVAL, 1, 0)
    Candidates(Batching(2), *np.ones((3, 1))).probes(DAY)


@compiled_in_place
def _look(
    parameters: Floats,
    state: Floats,
    watch_numbers: Floats,
    group_numbers: Floats,
    spare: Floats,
    now: int,
    count: int,
    found: Ints,
    counted: int,
    asked: int,
) -> None:
    model, feed = parameters[CONSTANTS:].view(MODEL)[0], state.view(FEED)[0]
    watch, group = watch_numbers.view(WATCH)[0], group_numbers.view(GROUP)[0]
    if count == _FETCHED:
        after_fetch(
            model, feed, watch, group, now, found, len(found), counted, asked, LONGEST_INTERVAL
        )
    else:
        after_probe(model, feed, watch, group, now, count, 0.0, spare.view(ACTIVITY)[0])
