"""Decides what the live poller uses, on validation feeds taken from the base set.

Strategies are scored under the forward protocol, since the selector sees a feed's first half.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.bootstrap import intervals
from nextpoll.scheduling.intake import EVEN_RATE
from nextpoll.scheduling.metrics import RATIOS, per_feed, totals
from nextpoll.scheduling.plan import DEFAULT_POLICY, PollingPlan
from nextpoll.scheduling.policy import Objective, Policy
from nextpoll.study.cohort import Study
from nextpoll.study.selection.classifiers import MIN_TRAINING_FEEDS
from nextpoll.study.selection.loss_selector import LossSelector, losses, spending_price

SELECTOR = "loss selector"
HINDSIGHT = "least loss in hindsight"

FEED_SUMS = (
    *("feed_id", "set", "posts", "lost_posts", "requests"),
    *("watched_seconds", "total_delay_seconds"),
)

MIN_VALIDATION_FEEDS = 5
# A mix of policies is harder to follow, and to hold to a budget, than one; it must earn that.
SELECTOR_MARGIN = 0.01
# A policy without a price competes only if it happens to spend about what the priced ones do.
_SPEND_RANGE = (0.5, 1.1)


@dataclass(frozen=True)
class Decision:
    """A plan and its evidence. ``scores`` has a row per strategy and set, validation or reported.

    ``expected`` holds the winner's totals on the reported set, with their intervals.
    ``feeds`` has the sums of each replayed feed under its planned policy, with its ``set``.
    """

    plan: PollingPlan
    strategy: str
    price: float
    scores: pl.DataFrame
    expected: dict[str, float]
    feeds: pl.DataFrame


def decide(
    study: Study,
    policies: Mapping[str, Policy],
    replays: pl.DataFrame,
    features: pl.DataFrame,
    feed_ids: Sequence[str],
) -> Decision:
    """Plan for all ``feed_ids``; those outside the study, too short to judge, get the default."""
    names = list(policies)
    forward = replays.filter(protocol="forward")
    whole = replays.filter(protocol="published")
    objective = study.settings.objective
    price = spending_price(
        _weighted(whole.filter(set="base"), objective), names, study.settings.budget
    )
    trainable = len(study.base) >= MIN_TRAINING_FEEDS

    def losses_of(ids: Sequence[str]) -> Floats:
        return losses(_weighted(_of(forward, ids), objective), names, price)

    def trained_on(ids: Sequence[str]) -> LossSelector:
        known = _matrix(features, "forward", ids)
        return LossSelector.trained(known, losses_of(ids), study.settings.seed)

    def outcomes(ids: Sequence[str], selector: LossSelector | None) -> dict[str, pl.DataFrame]:
        own = _of(forward, ids)
        found = {name: own.filter(policy=name) for name in names}
        if selector:
            found[SELECTOR] = _chosen(found, selector.choose(_matrix(features, "forward", ids)))
        found[HINDSIGHT] = _chosen(found, losses_of(ids).argmin(axis=1))
        return found

    strategy = DEFAULT_POLICY
    scores = []
    if len(study.validation_ids) >= MIN_VALIDATION_FEEDS:
        trial = trained_on(study.fitting.feed_ids) if trainable else None
        scores.append(_scored(outcomes(study.validation_ids, trial), "validation"))
        strategy = _winner(scores[0], policies, objective)
    selector = trained_on(study.base.feed_ids) if trainable else None
    reported = outcomes(study.reported.feed_ids, selector)
    scores.append(_scored(reported, study.reported_set))

    ids = study.base.feed_ids + study.holdout.feed_ids
    assigned = dict.fromkeys(feed_ids, DEFAULT_POLICY)
    if selector and strategy == SELECTOR:
        choices = selector.choose(_matrix(features, "published", ids))
        assigned.update(zip(ids, (names[choice] for choice in choices), strict=True))
        feeds = reported[SELECTOR]
    else:
        assigned.update(dict.fromkeys(ids, strategy))
        feeds = whole.filter(set=study.reported_set, policy=strategy)
    expected = {**totals(feeds), **intervals(feeds)}
    used = {name: policies[name] for name in sorted({DEFAULT_POLICY, *assigned.values()})}
    plan = PollingPlan(assigned, used, study.settings.budget, expected["mean_delay_seconds"])
    planned = whole.filter(pl.col("policy") == pl.col("feed_id").replace_strict(assigned))
    return Decision(plan, strategy, price, pl.concat(scores), expected, planned.select(FEED_SUMS))


def _weighted(replays: pl.DataFrame, objective: Objective) -> pl.DataFrame:
    """Weight each feed's delay as the objective does."""
    if objective == "posts":
        return replays
    weight = EVEN_RATE / pl.col("posts_per_day").mean().over("feed_id")
    return per_feed(replays).with_columns(pl.col("total_delay_seconds") * weight)


def _of(frame: pl.DataFrame, feed_ids: Sequence[str]) -> pl.DataFrame:
    """Select these feeds' rows, in this order within each policy."""
    return pl.DataFrame({"feed_id": feed_ids}).join(frame, "feed_id", maintain_order="left_right")


def _matrix(features: pl.DataFrame, protocol: str, feed_ids: Sequence[str]) -> Floats:
    return _of(features.filter(protocol=protocol).select("feed_id", "features"), feed_ids)[
        "features"
    ].to_numpy()


def _chosen(by_policy: Mapping[str, pl.DataFrame], choices: Ints) -> pl.DataFrame:
    return pl.concat(by_policy.values())[choices * len(choices) + np.arange(len(choices))]


def _scored(outcomes: Mapping[str, pl.DataFrame], set_name: str) -> pl.DataFrame:
    return pl.DataFrame(
        [{"strategy": name, "set": set_name, **totals(feeds)} for name, feeds in outcomes.items()]
    )


def _winner(scores: pl.DataFrame, policies: Mapping[str, Policy], objective: Objective) -> str:
    """Choose the strategy with the least delay ratio, among those that can keep to the budget."""
    spend = dict(scores.select("strategy", "polls_per_feed_day").iter_rows())
    ratio = dict(scores.select("strategy", RATIOS[objective]).iter_rows())
    low, high = (share * spend[DEFAULT_POLICY] for share in _SPEND_RANGE)
    singles = [name for name, own in policies.items() if own.priced or low <= spend[name] <= high]
    single = min(singles, key=ratio.__getitem__)
    if (
        SELECTOR in ratio
        and low <= spend[SELECTOR] <= high
        and ratio[SELECTOR] < (1 - SELECTOR_MARGIN) * ratio[single]
    ):
        return SELECTOR
    return single
