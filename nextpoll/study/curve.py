"""The budget curve: what delay a quota buys, and what quota a delay needs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nextpoll.arrays import Floats
from nextpoll.scheduling.batches.pricing import rough_price
from nextpoll.scheduling.bootstrap import interval, intervals, resampled_totals
from nextpoll.scheduling.cores import on_all_cores
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import score, summarise, totals
from nextpoll.scheduling.plan import DEFAULT_POLICY, to_records
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, LARGEST_BUDGET, SMALLEST_BUDGET
from nextpoll.scheduling.replay import replay
from nextpoll.study.cohort import Study, bounded_sample
from nextpoll.times import DAY, HOUR, MINUTE

# What the curve's tables call the forecast when its feeds share probes.
BATCHED = f"{DEFAULT_POLICY} with batches"

_MOST_DAYS = 350_000  # Larger holdouts are sampled down to this many feed-days.
_MOST_BATCHED_DAYS = 60_000

# Every curve spans these budgets, and reaches past the study's own on either side.
_BUDGETS = (1, 2, 6, 12, 24)
_NEAR = 1.4
# A timer's delay is half of its interval, so one formula leads from polls to delay and back.
_TIMER = DAY / pl.col("given") / 2
_QUOTAS = (0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24, 48, 96)
_DELAYS = (
    *(minutes * MINUTE for minutes in (1, 2, 3, 5, 10, 15, 20, 30, 45)),
    *(hours * HOUR for hours in (1, 1.5, 2, 3, 4, 6, 8, 12, 24, 48)),
)


@dataclass(frozen=True)
class Curve:
    """A budget curve. ``points`` has a summary per policy and price, and ``feeds`` their scores.

    Those may cover a sample. ``at_budget`` has one summary per policy, of all reported feeds.
    """

    feeds: pl.DataFrame
    points: pl.DataFrame
    at_budget: pl.DataFrame


# The scores per feed and the summary of replays on the curve's sample, by policy and price.
Known = dict[str, tuple[pl.DataFrame, dict[str, Any]]]


def budget_curve(
    study: Study,
    policies: Sequence[Policy],
    replays: pl.DataFrame,
    summaries: pl.DataFrame,
    usual_prices: Mapping[str, float] | None = None,
    known: Known | None = None,
) -> Curve:
    """Add cheaper and dearer prices to the study's replays, which are at the budget.

    Those follow from a policy's price for the default budget, if ``usual_prices`` has it, so that
    studies at other budgets can share them. Replays that are not ``known`` yet are added there.
    """
    settings, known = study.settings, {} if known is None else known
    sample = bounded_sample(study.reported, _MOST_DAYS, study.draws)
    replays, summaries = (
        frame.filter(set=study.reported_set, protocol="published").drop("set", "protocol")
        for frame in (replays, summaries)
    )
    per_feed, points, at_budget = [], [], []
    for policy in policies:
        own, summary = replays.filter(policy=policy.name), summaries.filter(policy=policy.name)
        at_budget.append({**summary.row(0, named=True), **intervals(own), "priced": policy.priced})
        for variant in _variants(policy, settings.budget, (usual_prices or {}).get(policy.name)):
            if variant.price == policy.price and sample is study.reported:
                feeds, point = own, at_budget[-1]
            else:
                if (key := _key(variant)) not in known:
                    scores = score(replay(variant, sample, overflow=settings.overflow))
                    feeds = scores.feeds.with_columns(policy=pl.lit(policy.name))
                    known[key] = feeds, {**summarise(scores), **intervals(feeds)}
                feeds, point = known[key][0], {**at_budget[-1], **known[key][1]}
            per_feed.append(feeds.with_columns(price=pl.lit(float(variant.price))))
            points.append(point)
    if settings.batch:
        forecast = next(policy for policy in policies if policy.name == DEFAULT_POLICY)
        whole, *drawn = _in_batches(study, forecast)
        at_budget.append(whole[1])
        per_feed += [feeds for feeds, _ in drawn]
        points += [point for _, point in drawn]
    return Curve(pl.concat(per_feed), pl.DataFrame(points), pl.DataFrame(at_budget))


def _in_batches(study: Study, forecast: Policy) -> list[tuple[pl.DataFrame, dict[str, Any]]]:
    """Return scores and their summary: of all reported feeds, and then of each point.

    Each price comes from the base feeds, and then follows the spending as a poller's does.
    """
    priced, budget = study.in_batches(forecast), study.settings.budget

    def scored(feeds: Histories, target: float) -> tuple[pl.DataFrame, dict[str, Any]]:
        price = priced.policy.price * (rough_price(priced, target) / rough_price(priced, budget))
        scores = score(replace(priced.at_price(price), histories=feeds, budget=target).outcome())
        summary = {"policy": BATCHED, **summarise(scores), **intervals(scores.feeds)}
        rows = scores.feeds.with_columns(policy=pl.lit(BATCHED), price=pl.lit(price))
        return rows, {**summary, "priced": True}

    whole = scored(study.reported, budget)
    sample = study.sample_for_batches(study.reported, _MOST_BATCHED_DAYS)

    def point(target: float) -> tuple[pl.DataFrame, dict[str, Any]]:
        return whole if target == budget and sample is study.reported else scored(sample, target)

    # The dearest first, so that the cores finish together.
    return [whole, *on_all_cores(point, _budgets_around(budget)[::-1])[::-1]]


def delay_for_quotas(per_feed: pl.DataFrame) -> pl.DataFrame:
    """Read off the mean delay of one policy at round quotas within the measured range."""
    return _read_off(per_feed, "polls_per_feed_day", "mean_delay_seconds", _QUOTAS)


def quota_for_delays(per_feed: pl.DataFrame) -> pl.DataFrame:
    """Read off the polls per feed per day that one policy needs for round mean delays."""
    return _read_off(per_feed, "mean_delay_seconds", "polls_per_feed_day", _DELAYS)


def _key(policy: Policy) -> str:
    return hashlib.sha256(repr(to_records([policy])).encode()).hexdigest()[:16]


def _variants(policy: Policy, budget: float, usual_price: float | None) -> Iterator[Policy]:
    if not policy.priced:
        yield policy
        return
    for each in _budgets_around(budget):
        # Near enough without a search: the curve shows what each point really spent.
        if usual_price and each != budget:
            yield replace(policy, price=usual_price / (each / DEFAULT_BUDGET) ** 2)
        else:
            yield replace(policy, price=policy.price / (each / budget) ** 2)


def _budgets_around(budget: float) -> list[float]:
    beyond = [each for each in (budget / 3, 2 * budget) if not _BUDGETS[0] < each < _BUDGETS[-1]]
    budgets = [budget]
    for other in (*_BUDGETS, *beyond):
        is_apart = all(not 1 / _NEAR < other / each < _NEAR for each in budgets)
        if is_apart and SMALLEST_BUDGET <= other <= LARGEST_BUDGET:
            budgets.append(other)
    return sorted(budgets)


def _read_off(per_feed: pl.DataFrame, x: str, y: str, wanted: Sequence[float]) -> pl.DataFrame:
    points = per_feed.partition_by("price")
    measured = [totals(point) for point in points]
    xs, ys = (np.array([point[name] for point in measured]) for name in (x, y))
    given = np.array(
        [value for value in wanted if xs.min() / 1.2 <= value <= xs.max() * 1.2], float
    )
    resampled = [resampled_totals(point) for point in points]
    drawn_xs, drawn_ys = (np.array([point[name] for point in resampled]).T for name in (x, y))
    draws = np.array([_interpolate(given, *draw) for draw in zip(drawn_xs, drawn_ys, strict=True)])
    low, high = np.array([interval(column) for column in draws.T]).reshape(-1, 2).T
    order, lost = np.argsort(xs), np.array([point["lost_share"] for point in measured])
    columns = {"given": given, "answer": _interpolate(given, xs, ys), "low": low, "high": high}
    return pl.DataFrame(
        {**columns, "lost_share": np.interp(np.log(given), np.log(xs[order]), lost[order])}
    ).with_columns(timer=_TIMER)


def _interpolate(given: Floats, xs: Floats, ys: Floats) -> Floats:
    """Interpolate delay times polls, which changes slowly, and hold it just past the ends."""
    order = np.argsort(xs)
    product = np.interp(np.log(given), np.log(xs[order]), np.log(xs * ys)[order])
    return np.asarray(np.exp(product) / given)
