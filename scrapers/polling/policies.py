"""Each feed's policy and each platform's budget, from the plan, the settings and the user."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from nextpoll.polling.budget import Budget
from nextpoll.scheduling.plan import DEFAULT_POLICY, PollingPlan
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, SMALLEST_BUDGET
from nextpoll.scheduling.registry import policy_named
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
        self._plan, self._settings, self._adapters = plan, settings, adapters
        self.sizes = sizes
        self._priced = lru_cache(maxsize=256)(self._at_price)
        self._base_price = self._named(DEFAULT_POLICY).price

    def of(self, feed: Watched, budget: Budget | None = None) -> Policy:
        """Return the feed's policy, at the price that holds the budget, if there is one."""
        page_size = self._adapters.get(feed.schedule.platform, feed.base_url).page_size
        factor = budget.price / self._base_price if budget and self._settings.hold_budget else 1
        return self._priced(self._name_for(feed), factor, page_size)

    def _at_price(self, name: str, factor: float, page_size: int) -> Policy:
        policy = self._named(name)
        window = policy.window if self._plan else page_size
        return replace(policy, price=policy.price * factor, window=window)

    def compile_for(self, feeds: Iterable[Watched]) -> None:
        """Take each policy's first step, whose seconds must not pass inside a transaction."""
        for policy in map(self._named, set(map(self._name_for, feeds))):
            policy.advance(policy.new_state(), DAY, np.empty(0, np.int64), 0)

    def budget(self, platform: str, stored: Budget | None) -> Budget:
        """Return the stored budget, or a new one, at the present target."""
        planned = self._plan.budget if self._plan else DEFAULT_BUDGET
        budget = stored or Budget(planned, math.log(self._base_price))
        budgets: Mapping[str, float] = {str(name): b for name, b in self._settings.budgets.items()}
        target = budgets.get(platform) or self._settings.budget or planned
        feeds, servers = self.sizes.get(platform, (1, 1))
        for limit in self._adapters.get(platform).limits(Call(Kind.TIMELINE, "")):
            per_day = limit.requests * DAY / limit.window_seconds * servers
            target = min(target, _SHARE_OF_QUOTA * per_day / feeds)
        budget.change_to(max(target, SMALLEST_BUDGET))
        return budget

    def _name_for(self, feed: Watched) -> str:
        assigned = self._plan.assigned.get(feed.feed_id) if self._plan else None
        return feed.schedule.fixed_policy or assigned or DEFAULT_POLICY

    def _named(self, name: str) -> Policy:
        return (self._plan.policies.get(name) if self._plan else None) or policy_named(name)
