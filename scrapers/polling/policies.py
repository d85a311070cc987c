"""Each feed's policy and each platform's budget, from the plan, the settings and the user."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from nextpoll.errors import NextpollError
from nextpoll.polling.terms import Terms
from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.memory import compile_step
from nextpoll.scheduling.plan import DEFAULT_POLICY, PollingPlan
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.scheduler import Scheduler
from nextpoll.settings import PollSettings
from nextpoll.times import DAY
from scrapers.platforms.adapter import Call, Kind
from scrapers.platforms.registry import Adapters
from warehouse.polling.schedules import Watched

# The rest of a quota is left for collection, and for the hours when more is posted.
_SHARE_OF_QUOTA = 0.8


class Policies:
    """Finds a feed's policy. ``sizes`` holds the numbers of each platform's feeds and servers."""

    def __init__(
        self,
        plan: PollingPlan | None,
        settings: PollSettings,
        adapters: Adapters,
        sizes: Mapping[str, tuple[int, int]],
    ) -> None:
        self._plan, self._terms, self._adapters = plan, Terms(plan, settings), adapters
        self.sizes = sizes
        self._sized = cache(self._with_page_size)

    def of(self, feed: Watched) -> Policy:
        assigned = self._plan.assigned.get(feed.feed_id) if self._plan else None
        return self.named(feed.schedule.fixed_policy or assigned or DEFAULT_POLICY, feed)

    def named(self, name: str, feed: Watched) -> Policy:
        page_size = self._adapters.get(feed.schedule.platform, feed.base_url).page_size
        return self._sized(name, page_size)

    def _with_page_size(self, name: str, page_size: int) -> Policy:
        policy = self._terms.named(name)
        return policy if self._plan else replace(policy, window=page_size)

    def compile_for(self, feeds: Iterable[Watched]) -> None:
        compiled = cache(compile_step)
        for feed in feeds:
            try:
                compiled(self.of(feed))
            except NextpollError:  # A user's own policy is at fault, which its step will report.
                compiled(self.named(DEFAULT_POLICY, feed))

    def budget(self, platform: str, stored: Budget | None) -> Budget:
        """Return the stored budget, or a new one, at the present target and within the quota."""
        feeds, servers = self.sizes.get(platform, (1, 1))
        limits = self._adapters.get(platform).limits(Call(Kind.TIMELINE, ""))
        quota = min(
            (each.requests * DAY / each.window_seconds for each in limits), default=math.inf
        )
        return self._terms.budget(stored, platform, _SHARE_OF_QUOTA * quota * servers / feeds)

    def scheduler(self, platform: str, budget: Budget) -> Scheduler:
        """Return the scheduler for a platform's feeds, which keeps its account in ``budget``."""
        feeds, _ = self.sizes.get(platform, (1, 1))
        usual = self._terms.named(DEFAULT_POLICY)
        return Scheduler.resumed(usual, budget, feeds, self._terms.holds_budget)
