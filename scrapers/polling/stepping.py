"""Takes the steps of feeds' policies within one transaction, and keeps the budgets' accounts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nextpoll.arrays import Ints
from nextpoll.errors import NextpollError
from nextpoll.posts import Post
from nextpoll.scheduling.memory import NO_TIMES, Memory, activity_times, posts_per_day, stated_times
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.scheduling.policy import Policy
from scrapers.polling.policies import Policies
from warehouse.database import Connection
from warehouse.polling import polls
from warehouse.polling.schedules import Watched


class Step(NamedTuple):
    """The interval that a policy asked for, its new memory, and the dates that it took in."""

    seconds: int
    memory: Memory
    found: Ints
    is_first: bool


class Steps:
    """Holds the feeds' memories and their platforms' budgets, until ``save``."""

    def __init__(
        self, connection: Connection, dataset: str, policies: Policies, feeds: Mapping[int, Watched]
    ) -> None:
        self._connection, self._dataset, self._policies = connection, dataset, policies
        uncounted = [key for key, feed in feeds.items() if feed.schedule.post_count is None]
        for key, count in polls.post_counts(connection, uncounted).items():
            feeds[key].schedule.post_count = count
        self._memories = polls.load_memories(connection, feeds)
        self._stepped: dict[int, Memory] = {}
        stored = polls.load_budgets(connection, dataset)
        platforms = {feed.schedule.platform for feed in feeds.values()}
        self._budgets = {name: policies.budget(name, stored.get(name)) for name in platforms}
        self._schedulers = {
            name: policies.scheduler(name, own) for name, own in self._budgets.items()
        }
        self._requests: Counter[str] = Counter()
        self._covered_seconds: Counter[str] = Counter()
        self.warnings: list[str] = []

    def memory_of(self, feed: Watched) -> Memory | None:
        return self._memories.get(feed.schedule.feed_key)

    def known_until(self, feed: Watched) -> int | None:
        """Return the time up to which the feed's polls have found its posts."""
        memory, polled_at = self.memory_of(feed), feed.schedule.succeeded_at
        times = memory.recent if memory else _effective(self._dates(feed))
        if not len(times):
            return polled_at
        # Probes may have brought later posts, which do not prove that none is missing.
        return min(int(times[-1]), polled_at) if memory and polled_at else int(times[-1])

    def budget(self, platform: str) -> float:
        return self._budgets[platform].polls_per_feed_day

    def price(self, platform: str) -> float:
        return self._policies.price(platform, self._budgets[platform])

    def book(self, platform: str, requests: int, covered_seconds: int) -> None:
        self._requests[platform] += requests
        self._covered_seconds[platform] += covered_seconds

    def take(self, feed: Watched, new: Sequence[Post], now: int) -> Step:
        """Let the feed's policy take in its new posts, which its ``post_count`` lacks as yet."""
        try:
            return self._take(self._policies.of(feed), feed, new, now)
        except NextpollError as error:  # A policy of the user's own has failed, or has gone.
            self.warnings.append(f"{error} Meanwhile, {DEFAULT_POLICY} takes its place.")
            return self._take(self._policies.named(DEFAULT_POLICY, feed), feed, new, now)

    def save(self) -> None:
        polls.save_memories(self._connection, self._stepped)
        for platform, budget in self._budgets.items():
            self._schedulers[platform].book(
                self._requests[platform], self._covered_seconds[platform]
            )
            polls.save_budget(self._connection, self._dataset, platform, budget)

    def _take(self, policy: Policy, feed: Watched, new: Sequence[Post], now: int) -> Step:
        schedule, key = feed.schedule, feed.schedule.feed_key
        memory = self._memories.get(key)
        dates = [(post.published_at, now) for post in new]
        count = (schedule.post_count or 0) + len(new)
        if not memory or not memory.suits(policy):
            memory, known, found = None, NO_TIMES, _effective(self._dates(feed) + dates)
        elif memory.post_count == schedule.post_count:
            known, found = memory.recent, stated_times(dates)
        else:  # Earlier pages, a push or an import have added posts, or the user has deleted some.
            stored, taken = self._dates(feed), memory.post_count
            known, found = _effective(stored[:taken]), stated_times(stored[taken:] + dates)
        weight = schedule.weight / self._policies.discounts.get(schedule.platform, 1.0)
        seconds, stepped = self._schedulers[schedule.platform].decide(
            policy, memory, known, found, count, now, weight, capacity=schedule.capacity
        )
        self._stepped[key] = stepped
        schedule.policy, schedule.posts_per_day = policy.name, posts_per_day(stepped.recent, now)
        return Step(seconds, stepped, found, memory is None)

    def _dates(self, feed: Watched) -> list[tuple[int | None, int]]:
        schedule = feed.schedule
        return polls.post_times(self._connection, schedule.feed_key) if schedule.post_count else []


def _effective(dates: Sequence[tuple[int | None, int]]) -> Ints:
    return activity_times(dates, min((seen for _, seen in dates), default=None))
