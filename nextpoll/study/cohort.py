"""A study's settings, the feeds that take part, and their replay under one policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.pricing import priced_in_batches, rough_price
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.histories import (
    MIN_SCORED_POSTS,
    WARM_UP_POSTS,
    Histories,
    with_lag,
)
from nextpoll.scheduling.metrics import PROTOCOLS, feed_sums, score, summarise, totals
from nextpoll.scheduling.policy import DEFAULT_WINDOW, Objective, Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, LARGEST_BUDGET, SMALLEST_BUDGET, priced
from nextpoll.scheduling.registry import POLICIES, TWELVE
from nextpoll.scheduling.replay import Overflow, replay
from nextpoll.study.draws import Draws
from nextpoll.times import DAY

_VALIDATION_SHARE = 1 / 3
# Fitting and pricing see a sample of at most this many feed-days, whatever the dataset's size.
_FITTING_DAYS = 150_000
# Probes cost far more to replay, and their price is corrected on the way.
_BATCH_PRICING_DAYS = 30_000
_SAMPLED_BATCHES = 6


@dataclass(frozen=True)
class StudySettings:
    """A study's settings. ``budget`` is in polls per feed per day, and ``end`` is exclusive."""

    window: int = DEFAULT_WINDOW
    budget: float = DEFAULT_BUDGET
    seed: int = 0
    overflow: Overflow = "none"
    start: int | None = None
    end: int | None = None
    sample_size: int | None = None
    lag_seconds: int = 0
    objective: Objective = "posts"
    tags: Sequence[str] = ()
    batch: int | None = None

    def within_period(self, posts: pl.DataFrame) -> pl.DataFrame:
        if self.start is not None:
            posts = posts.filter(pl.col("time") >= self.start)
        return posts if self.end is None else posts.filter(pl.col("time") < self.end)


@dataclass(frozen=True, eq=False)
class Study:
    settings: StudySettings
    base: Histories
    holdout: Histories
    draws: Draws

    @classmethod
    def of(
        cls, posts: pl.DataFrame, settings: StudySettings, draws: Draws | None = None
    ) -> "Study":
        draws = draws or Draws(settings.seed)
        times = posts.select(
            pl.selectors.by_name("feed_id", "time", "visible_at", require_all=False)
        )
        feeds = eligible_feeds(with_lag(settings.within_period(times), settings.lag_seconds))
        feeds = draws.arranged(feeds)
        if settings.sample_size is not None:
            feeds = draws.sample(feeds, settings.sample_size)
        return cls(settings, *draws.split(feeds), draws)

    @classmethod
    def from_frame(
        cls, frame: pl.DataFrame, settings: StudySettings, draws: Draws | None = None
    ) -> "Study":
        def part(name: str) -> Histories:
            return Histories.from_lists(frame.filter(pl.col("set") == name))

        return cls(settings, part("base"), part("holdout"), draws or Draws(settings.seed))

    def frame(self) -> pl.DataFrame:
        """Return one row per feed: ``feed_id``, its ``times`` and its ``set``."""
        return pl.concat(
            feeds.lists().with_columns(set=pl.lit(name)) for name, feeds in self.sets.items()
        )

    @property
    def sets(self) -> dict[str, Histories]:
        """Return the sets that have feeds. A study of one feed has no holdout."""
        both = {"base": self.base, "holdout": self.holdout}
        return {name: feeds for name, feeds in both.items() if len(feeds)}

    @property
    def reported_set(self) -> str:
        return "holdout" if len(self.holdout) else "base"

    @property
    def reported(self) -> Histories:
        return self.sets[self.reported_set]

    @property
    def twelve(self) -> list[Policy]:
        return [self.prepared(policy) for policy in TWELVE]

    @cached_property
    def validation_ids(self) -> list[str]:
        """Choose base feeds that no policy is fitted on, and that can so judge strategies."""
        ordered = self.draws.ordered(self.base.feed_ids, "validation")
        return self.draws.ordered(ordered[: int(_VALIDATION_SHARE * len(ordered))], "rows")

    @cached_property
    def fitting(self) -> Histories:
        return self.base.only(set(self.base.feed_ids) - set(self.validation_ids))

    def fitted(self, policy: Policy) -> Policy:
        """Fit the policy on a sample of the base feeds. The budget plays no part in that."""
        if policy.fit is None:
            return policy
        return policy.fitted(bounded_sample(self.fitting, _FITTING_DAYS, self.draws))

    def prepared(self, policy: Policy, *, fit: bool = True) -> Policy:
        """Fit the policy, and price it for the budget on a sample of the base feeds."""
        settings = self.settings
        policy = replace(policy, window=settings.window, objective=settings.objective)
        if fit:
            policy = self.fitted(policy)
        if policy.priced:
            sample, budget = self._pricing
            policy = priced(policy, sample, budget, overflow=settings.overflow)
        return policy

    def in_batches(self, forecast: Policy) -> BatchedReplay:
        """Return a replay of the base feeds with probes, at about the price of the budget."""
        budget, batching = self.settings.budget, Batching(self.settings.batch or 1)
        whole = BatchedReplay(forecast, self.base, batching, self.settings.overflow)
        part = replace(whole, histories=self.sample_for_batches(self.base, _BATCH_PRICING_DAYS))
        dearer = rough_price(whole, budget) / rough_price(part, budget)
        part = priced_in_batches(part, budget).with_course()
        return replace(part.at_price(part.policy.price * dearer), histories=self.base)

    def sample_for_batches(self, feeds: Histories, days: float) -> Histories:
        """Draw a sample of so many feed-days, but with enough feeds to fill its probes well."""
        sample = bounded_sample(feeds, days, self.draws)
        fewest = _SAMPLED_BATCHES * (self.settings.batch or 1)
        if len(feeds) <= fewest:
            return feeds
        return sample if len(sample) >= fewest else self.draws.sample(feeds, fewest)

    @cached_property
    def _pricing(self) -> tuple[Histories, float]:
        """Return a sample of the base feeds, and what it spends when they all spend the budget."""
        sample = bounded_sample(self.base, _FITTING_DAYS, self.draws)
        even = sample is self.base or self.settings.objective == "feeds"
        busier = 1 if even else _appetite(sample) / _appetite(self.base)
        return sample, min(max(busier * self.settings.budget, SMALLEST_BUDGET), LARGEST_BUDGET)

    def replayed(self, policy: Policy) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Replay a policy, for scores per feed and protocol, and summaries per set and protocol."""
        feeds, summaries = [], []
        for set_name, histories in self.sets.items():
            outcome = replay(policy, histories, overflow=self.settings.overflow)
            for protocol in PROTOCOLS:
                labels = {"policy": policy.name, "set": set_name, "protocol": protocol}
                scores = score(outcome, protocol)
                summaries.append({**labels, **summarise(scores)})
                literals = {name: pl.lit(value) for name, value in labels.items()}
                feeds.append(scores.feeds.with_columns(**literals))
        return pl.concat(feeds), pl.DataFrame(summaries)


def eligible_feeds(posts: pl.DataFrame, source: str = "the data") -> Histories:
    """Select the feeds with enough posts to replay. It is an error if there are none."""
    feeds = Histories.from_frame(posts)
    eligible = feeds.eligible()
    if not len(eligible):
        raise NextpollError(
            f"No feed in {source} can be replayed: that takes {WARM_UP_POSTS + MIN_SCORED_POSTS} "
            f"posts, {MIN_SCORED_POSTS} of them later than the {WARM_UP_POSTS}th, and the longest "
            f"of {len(feeds):,} feeds has {feeds.post_counts.max(initial=0):,}. "
            "Bring longer histories, or widen the period."
        )
    return eligible


def bounded_sample(feeds: Histories, most_days: float, draws: Draws | None = None) -> Histories:
    """Draw a sample that spans about ``most_days`` in all, as replay's cost goes with the days."""
    days = sum(int(times[-1] - times[0]) for times in feeds) / DAY
    if days <= most_days:
        return feeds
    return (draws or Draws(0)).sample(feeds, max(1, round(len(feeds) * most_days / days)))


def _appetite(feeds: Histories) -> float:
    """Measure how busy feeds are, by what the cheapest of the priced policies spends on them."""
    return totals(feed_sums(replay(POLICIES["sqrt"], feeds)))["polls_per_feed_day"]
