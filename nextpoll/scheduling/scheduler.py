"""The scheduler behind the public API, its HTTP route and the live poller."""

import heapq
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from nextpoll.arrays import Ints
from nextpoll.errors import NextpollError
from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.followed import Followed
from nextpoll.scheduling.memory import NO_TIMES, Memory, posts_per_day, step
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.scheduling.policy import LONGEST_INTERVAL, Objective, Policy, checked_objective
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, checked_budget
from nextpoll.scheduling.registry import policy_named
from nextpoll.scheduling.urgency import urgency
from nextpoll.scheduling.wishes import (
    Durations,
    Weights,
    Wish,
    checked_longest,
    checked_weight,
    checked_window,
)
from nextpoll.times import HOUR

_KIND, _VERSION = "nextpoll.Scheduler", 1
_YEAR_2200 = 7_258_118_400
# A poll that comes later than planned earns budget for this long, so downtime saves up no burst.
_CREDITED_LATENESS = HOUR
# A poll that is dated this long before the previous one shows that the clock was wrong.
_CLOCK_SLACK = HOUR


class Scheduler:
    """A scheduler is told what each poll found, and says when to poll next. It is not thread-safe.

    Args:
        budget: Polls per feed per day, on average over the feeds.
        policy: A name from ``policies()``. Only one with a price heeds budget and weights.
        objective: Whether to minimise the mean delay over ``"posts"`` or over ``"feeds"``.
        weights: How much the delay of some feeds counts. Others have 1.
        longest: The longest interval allowed, for all feeds or for some.
        window: How many posts a feed shows before it drops one, for all feeds or for some.
    """

    def __init__(
        self,
        budget: float = DEFAULT_BUDGET,
        *,
        policy: str = DEFAULT_POLICY,
        objective: Objective = "posts",
        weights: Weights = None,
        longest: Durations = None,
        window: int | Mapping[str, int] | None = None,
    ) -> None:
        if not isinstance(policy, str):
            raise NextpollError(
                "A Scheduler takes a policy by its name, so that it can be saved. List your "
                "function under [study] in nextpoll.toml, and give that name."
            )
        self._policy = replace(policy_named(policy), objective=checked_objective(objective))
        self._budget = Budget(DEFAULT_BUDGET, math.log(self._policy.price))
        self.budget = budget
        self._holds_budget = True
        self._weights = Wish.of(weights, 1.0, checked_weight)
        self._longest = Wish.of(longest, LONGEST_INTERVAL, checked_longest)
        self._windows = Wish.of(window, 0, checked_window)
        self._feeds: dict[str, Followed] = {}
        self._feeds_elsewhere = 0
        # The heap also holds times that are no longer planned. Due feeds move on to the set.
        self._coming: list[tuple[int, str]] = []
        self._ready: set[str] = set()

    @property
    def budget(self) -> float:
        """The polls per feed per day. It may be changed at any time."""
        return self._budget.polls_per_feed_day

    @budget.setter
    def budget(self, polls_per_feed_day: float) -> None:
        self._budget.change_to(float(checked_budget(polls_per_feed_day)))

    def __len__(self) -> int:
        return len(self._feeds)

    def __contains__(self, feed_id: object) -> bool:
        return str(feed_id) in self._feeds

    def __bool__(self) -> bool:
        return True

    def add(
        self,
        feed_id: str,
        *,
        weight: float | None = None,
        longest: timedelta | None = None,
        window: int | None = None,
    ) -> None:
        """Add a feed, which is due at once, or change the settings of one from its next poll on."""
        feed_id, whose = str(feed_id), f"feed {feed_id}"
        if weight is not None:
            self._weights.own[feed_id] = checked_weight(weight, whose)
        if longest is not None:
            self._longest.own[feed_id] = checked_longest(longest, whose)
        if window is not None:
            self._windows.own[feed_id] = checked_window(window, whose)
        self._feed(feed_id)

    def remove(self, feed_id: str) -> None:
        """Forget a feed and its settings. One that is unknown is left alone."""
        for known in (self._feeds, self._weights.own, self._longest.own, self._windows.own):
            known.pop(str(feed_id), None)
        self._ready.discard(str(feed_id))

    def observe(
        self, feed_id: str, polled_at: datetime, published_at: Iterable[datetime | None] = ()
    ) -> datetime:
        """Take in a successful poll, and return the time of the feed's next one.

        ``published_at`` has the dates of the new posts, or of all that the feed shows: dates that
        were reported before are passed over. None stands for a new post without a date.
        """
        feed_id, now = str(feed_id), _poll_seconds(polled_at, "polled_at")
        if not isinstance(published_at, Iterable) or isinstance(published_at, str):
            raise NextpollError(f"published_at is {published_at!r}. Give a list, maybe empty.")
        given = [None if at is None else _seconds(at, "published_at") for at in published_at]
        feed = self._feed(feed_id)
        dates = sorted([date for date in given if date is not None and date >= 0])
        news = feed.news_among(dates, now) if dates else dates
        memory = feed.memory
        if memory and None in given:
            news = sorted(news + [now - 1] * given.count(None))
        found = np.array(news, np.int64) if news else NO_TIMES
        count = len(found) + (memory.post_count if memory else 0)
        is_clock_back = feed.polled_at is not None and now < feed.polled_at - _CLOCK_SLACK
        if memory and (is_clock_back or not memory.suits(self._policy)):
            past = memory.recent[memory.recent < now]
            memory, found = None, np.sort(np.concatenate([past, found]))
        wishes = (self._weights[feed_id], self._longest[feed_id], self._windows[feed_id])
        known = memory.recent if memory else NO_TIMES
        seconds, feed.memory = self.decide(self._policy, memory, known, found, count, now, *wishes)
        self.book(1, seconds + (min(now - feed.due_at, _CREDITED_LATENESS) if memory else 0))
        feed.polled_at, feed.posts_per_day = now, posts_per_day(feed.memory.recent, now)
        self._plan(feed_id, now + seconds)
        return datetime.fromtimestamp(feed.due_at, UTC)

    def postpone(self, feed_id: str, until: datetime) -> None:
        """Set a feed's next poll yourself, as after one that failed."""
        due_at = _poll_seconds(until, "until")
        self._feed(str(feed_id))
        self._plan(str(feed_id), due_at)

    def due(self, now: datetime) -> list[str]:
        """Return the feeds that are due, most urgent first. Each stays due until it is observed."""
        at, feeds, coming = _poll_seconds(now, "now"), self._feeds, self._coming
        while coming and coming[0][0] <= at:
            due_at, feed_id = heapq.heappop(coming)
            if feed_id in feeds and feeds[feed_id].due_at == due_at:
                self._ready.add(feed_id)
        by_posts = self._policy.objective == "posts"

        def rank(feed_id: str) -> tuple[tuple[int, float], str]:
            feed = feeds[feed_id]
            rate = self._weights[feed_id] * (feed.posts_per_day if by_posts else 1)
            return urgency(feed.due_at, feed.polled_at, rate, at), feed_id

        return sorted((i for i in self._ready if feeds[i].due_at <= at), key=rank)

    def dumps(self) -> str:
        """Return the settings and all that was learned, as JSON."""
        return json.dumps(
            {
                "kind": _KIND,
                "version": _VERSION,
                "policy": self._policy.name,
                "objective": self._policy.objective,
                "budget": asdict(self._budget),
                "weights": asdict(self._weights),
                "longest_seconds": asdict(self._longest),
                "windows": asdict(self._windows),
                "feeds": {feed_id: feed.to_record() for feed_id, feed in self._feeds.items()},
            }
        )

    @classmethod
    def loads(cls, saved: str | bytes) -> "Scheduler":
        """Restore what ``dumps`` returned, in this version of nextpoll or an earlier one."""
        try:
            return cls._restored(json.loads(saved))
        except (ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise NextpollError(
                "This is no saved Scheduler, or it is damaged. Give all that dumps() returned."
            ) from None

    @classmethod
    def _restored(cls, saved: dict[str, Any]) -> "Scheduler":
        if saved["kind"] != _KIND or saved["version"] < 1:
            raise ValueError(saved["kind"])
        if saved["version"] > _VERSION:
            raise NextpollError("A newer version of nextpoll saved this Scheduler. Upgrade it.")
        budget = Budget(**saved["budget"])
        if not math.isfinite(budget.price):
            raise ValueError(budget)
        own = cls(budget.polls_per_feed_day, policy=saved["policy"], objective=saved["objective"])
        own._budget = budget
        own._weights = Wish.from_record(saved["weights"], float)
        own._longest = Wish.from_record(saved["longest_seconds"], int)
        own._windows = Wish.from_record(saved["windows"], int)
        for feed_id, record in saved["feeds"].items():
            own.put(feed_id, Followed.from_record(record))
        return own

    def _feed(self, feed_id: str) -> Followed:
        if feed_id not in self._feeds:
            self._budget.make_room(len(self._feeds) + self._feeds_elsewhere)
            self.put(feed_id, Followed())
        return self._feeds[feed_id]

    def _plan(self, feed_id: str, due_at: int) -> None:
        self._feeds[feed_id].due_at = due_at
        self._ready.discard(feed_id)
        heapq.heappush(self._coming, (due_at, feed_id))
        if len(self._coming) > 3 * len(self._feeds):
            self._coming = [(feed.due_at, each) for each, feed in self._feeds.items()]
            heapq.heapify(self._coming)

    # The rest is not public. It serves the poller and the route, whose feeds are in the warehouse.

    @classmethod
    def resumed(cls, policy: Policy, budget: Budget, feeds: int, holds: bool) -> "Scheduler":
        """Go on with a stored budget, which is changed in place, for feeds that are kept elsewhere.

        The budget's price is that of ``policy``. Unless it ``holds``, policies keep their own.
        """
        own = cls()
        own._policy, own._budget = policy, budget
        own._feeds_elsewhere, own._holds_budget = feeds, holds
        return own

    def put(self, feed_id: str, feed: Followed) -> None:
        self._feeds[feed_id] = feed
        self._plan(feed_id, feed.due_at)

    def get(self, feed_id: str) -> Followed:
        return self._feeds[feed_id]

    def decide(
        self,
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
        """Take one feed's step at the price that holds the budget. See ``memory.step``."""
        if self._holds_budget:
            weight *= self._policy.price / self._budget.price
        return step(policy, memory, known, found, post_count, now, weight, longest, capacity)

    def book(self, requests: int, covered_seconds: int) -> None:
        """Account for requests, and for how much longer the feeds are now taken care of."""
        if self._holds_budget:
            feeds = max(len(self._feeds) + self._feeds_elsewhere, 1)
            self._budget.book(requests, covered_seconds, feeds)


def _seconds(time: datetime, name: str) -> int:
    if not isinstance(time, datetime) or time.tzinfo is None:
        raise NextpollError(
            f"{name} has {time!r}, which is no datetime with a zone. Give one such as "
            "datetime.now(UTC)."
        )
    return math.floor(time.timestamp())


def _poll_seconds(time: datetime, name: str) -> int:
    if not 0 < (seconds := _seconds(time, name)) < _YEAR_2200:
        raise NextpollError(f"{name} is {time}. Give a time from 1970 to 2200.")
    return seconds
