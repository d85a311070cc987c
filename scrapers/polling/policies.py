"""Each feed's policy and each platform's budget, from the plan, the settings and the user."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from nextpoll.errors import NextpollError
from nextpoll.polling.terms import PollingTerms
from nextpoll.polling.ways import ProbeGroup
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.live import compile_batches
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
        self._plan, self._terms, self._adapters = plan, PollingTerms(plan, settings), adapters
        self._settings, self.sizes = settings, sizes
        self._probed: set[tuple[str, str]] = set()
        # By platform: its price of a request, over what that would be without probes.
        self.discounts: dict[str, float] = {}
        self._sized = cache(self._with_page_size)
        self.batching = cache(self._batching)

    def take_groups(self, groups: Sequence[ProbeGroup]) -> None:
        self._probed = {(group.platform, group.base_url) for group in groups}
        self.discounts = {group.platform: group.discount for group in groups}

    def _batching(self, platform: str) -> Batching | None:
        """Return what a platform's probes can do, unless it has none or the user wants none."""
        batching = self._adapters.get(platform).batching
        if not (batching and self._settings.probes):
            return None
        size = min(batching.size, self._adapters.api(platform).settings.batch or batching.size)
        return replace(batching, size=size) if size > 1 else None

    def of(self, feed: Watched) -> Policy:
        assigned = self._plan.assigned.get(feed.feed_id) if self._plan else None
        if assigned and (feed.schedule.platform, feed.base_url or "") in self._probed:
            assigned = None  # Only the default can fill probes, which gain more than any choice.
        return self.named(feed.schedule.fixed_policy or assigned or DEFAULT_POLICY, feed)

    def named(self, name: str, feed: Watched) -> Policy:
        page_size = self._adapters.get(feed.schedule.platform, feed.base_url).page_size
        return self._sized(name, page_size)

    def _with_page_size(self, name: str, page_size: int) -> Policy:
        policy = self._terms.named(name)
        return policy if self._plan else replace(policy, window=page_size)

    def compile_for_probes(self) -> None:
        compile_batches(self._terms.named(DEFAULT_POLICY))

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
        kinds = [Kind.TIMELINE, Kind.PROBE] if self.batching(platform) else [Kind.TIMELINE]
        limits = [each for k in kinds for each in self._adapters.get(platform).limits(Call(k, ""))]
        quota = min(
            (each.requests * DAY / each.window_seconds for each in limits), default=math.inf
        )
        return self._terms.budget(stored, platform, _SHARE_OF_QUOTA * quota * servers / feeds)

    def price(self, platform: str, budget: Budget) -> float:
        """Return the delay that one request to a platform is worth, be it a probe or a fetch."""
        holds = self._terms.holds_budget
        price = budget.price if holds else self._terms.named(DEFAULT_POLICY).price
        return price * self.discounts.get(platform, 1.0)

    def scheduler(self, platform: str, budget: Budget) -> Scheduler:
        """Return the scheduler for a platform's feeds, which keeps its account in ``budget``."""
        feeds, _ = self.sizes.get(platform, (1, 1))
        usual = self._terms.named(DEFAULT_POLICY)
        return Scheduler.resumed(usual, budget, feeds, self._terms.holds_budget)
