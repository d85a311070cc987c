"""Puts the sections together under the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextpoll.reports.page import Block, Facts, Notice, Report, Section, Table
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import per_feed
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.study.cohort import Study
from nextpoll.study.curve import Curve
from nextpoll.study.report import algorithms, budget, classifiers, plan, rhythm, strategies
from nextpoll.study.report import feeds as feed_delays
from nextpoll.study.selection.classifiers import MAIN_MODEL, Predictions
from nextpoll.study.selection.labels import ALGORITHMS
from nextpoll.study.selection.planning import SELECTOR, Decision
from nextpoll.study.selection.strategies import Comparison
from nextpoll.study.spending import missed_budget
from nextpoll.times import DAY, duration, iso

_PLANNED_COLUMNS = (
    *("posts", "lost_posts", "requests", "polls_per_day"),
    *("mean_delay_seconds", "timer_delay_seconds"),
)


@dataclass(frozen=True)
class StudyResults:
    name: str
    snapshot: str
    study: Study
    warnings: Sequence[str]
    skipped: str | None
    decision: Decision
    curve: Curve
    twelve: pl.DataFrame
    labels: pl.DataFrame
    predictions: Predictions
    comparison: Comparison
    sweeps: pl.DataFrame
    step_seconds: pl.DataFrame


def answer(results: StudyResults) -> list[str]:
    """Return the headline, what the figure rests on, and the published study's verdict."""
    decision, expected = results.decision, results.decision.expected
    polls, delay, ratio = (
        expected[name] for name in ("polls_per_feed_day", "mean_delay_seconds", "delay_ratio")
    )
    what = "the plan's policy per feed" if decision.strategy == SELECTOR else decision.strategy
    gain = f"{1 - ratio:.0%} less delay" if ratio < 0.995 else "no gain on this data"
    return [
        f"Use {what}. At {polls:.1f} polls per feed per day, posts arrive after "
        f"{duration(delay)} on average, against {duration(DAY / polls / 2)} with a fixed timer "
        f"that makes as many requests: {gain}.{_caveats(results.study, expected)}",
        _basis(results.study, expected),
        strategies.verdict(results.comparison),
    ]


def _caveats(study: Study, expected: Mapping[str, float]) -> str:
    text = ""
    if study.settings.overflow == "lose":
        text += (
            f" {expected['lost_share']:.1%} of the posts are lost, and each of those counts as a "
            "day later than the poll that missed it."
        )
    if study.settings.objective == "feeds":
        text += (
            f" With each feed counted alike, the delay ratio is {expected['feed_delay_ratio']:.2f}"
            f", and {expected['slower_feeds_share']:.0%} of the feeds wait longer than with the "
            "timer."
        )
    return text


def _basis(study: Study, expected: Mapping[str, float]) -> str:
    if len(study.holdout) > 1:
        interval = f"{expected['delay_ratio_low']:.2f} to {expected['delay_ratio_high']:.2f}"
        basis = f" (95% interval {interval}), on {len(study.holdout):,} held-out feeds."
    else:
        feed = "held-out feed" if len(study.holdout) else "feed, which it was fitted on too"
        basis = f", on a single {feed}: too little for an interval."
    missed = missed_budget(expected["polls_per_feed_day"], study.settings.budget)
    return f"Delay ratio {expected['delay_ratio']:.2f}{basis} {missed}".rstrip()


def feed_table(results: StudyResults) -> pl.DataFrame:
    """List each feed's planned policy, the best of the twelve, and its delay under the plan."""
    assigned = results.decision.plan.assigned
    table = pl.DataFrame({"feed_id": list(assigned), "plan": list(assigned.values())})
    labels = results.labels.filter(protocol="published")
    parts = [labels.select("feed_id", "set", pl.col("label").alias("best"), *ALGORITHMS)]
    if len(results.predictions.table):
        predictions = results.predictions.table.filter(model=MAIN_MODEL, protocol="forward")
        parts.insert(0, predictions.select("feed_id", "predicted"))
    timer = DAY / results.decision.expected["polls_per_feed_day"] / 2
    planned = per_feed(results.decision.feeds).with_columns(timer_delay_seconds=timer)
    parts.append(planned.select("feed_id", *_PLANNED_COLUMNS))
    for part in parts:
        table = table.join(part, "feed_id", "left", maintain_order="left")
    return table


def report(results: StudyResults) -> Report:
    study, decision, expected = results.study, results.decision, results.decision.expected
    headline, *more = answer(results)
    facts = {
        "Delay ratio": f"{expected['delay_ratio']:.2f}",
        "Mean delay": duration(expected["mean_delay_seconds"]),
        "Polls per feed per day": f"{expected['polls_per_feed_day']:.1f}",
        "Posts scored": f"{expected['posts']:,}",
    }
    if study.settings.overflow == "lose":
        facts["Posts lost"] = f"{expected['lost_share']:.1%}"
    opening: list[Block] = [headline, Facts(facts), *more]
    if results.predictions.table.is_empty():
        opening += map(Notice, results.predictions.skipped)
    if results.skipped:
        opening.insert(1, Notice(results.skipped))
    if results.warnings:
        opening.append(Notice("The data has faults that may skew this; see 'About this study'."))

    priced = results.curve.at_budget.filter("priced")["policy"]
    leading = decision.strategy if decision.strategy in priced else DEFAULT_POLICY
    twelve = results.twelve.filter(set=study.reported_set, protocol="published")
    both = study.sets.values()
    feeds = Histories.of({i: t for part in both for i, t in zip(part.feed_ids, part, strict=True)})
    sections = [
        budget.section(results.curve, leading, len(decision.plan.assigned)),
        feed_delays.section(
            decision.feeds.filter(set=study.reported_set), expected, study.settings.objective
        ),
        plan.section(decision),
        algorithms.section(
            twelve, results.curve.feeds.filter(pl.col("policy").is_in(ALGORITHMS)), results.sweeps
        ),
        strategies.section(results.comparison, results.labels),
        classifiers.section(results.predictions),
        rhythm.section(feeds),
        _about(results, feeds),
    ]
    footer = f"Made by nextpoll from snapshot {results.snapshot}. All times are in UTC."
    return Report(f"When to poll: {results.name}", opening, sections, footer)


def _lateness(study: Study) -> str:
    parts = [part.times - part.stated for part in study.sets.values() if part.stated is not None]
    lags = np.concatenate([[0], *parts])
    if not (late := lags[lags > 0]).size:
        return "Each post is taken to show at its stated time. Add --lag if your feeds are cached."
    return (
        f"{late.size:,} posts show after their stated time, by a median of "
        f"{duration(float(np.median(late)))}. Delay counts from when a post shows."
    )


def _about(results: StudyResults, feeds: Histories) -> Section:
    study, settings = results.study, results.study.settings
    return Section(
        "About this study",
        [
            f"{len(feeds):,} of the dataset's {len(results.decision.plan.assigned):,} feeds take "
            f"part, with {len(feeds.times):,} posts from {iso(feeds.times.min())[:10]} to "
            f"{iso(feeds.times.max())[:10]}. A feed needs 50 posts, of which the first 30 are "
            f"a warm-up. {len(study.base):,} base feeds serve for fitting, and "
            f"{len(study.holdout):,} are held out for the figures above.",
            f"Settings: a budget of {settings.budget:.3g} polls per feed per day, a window of "
            f"{settings.window} posts, overflow '{settings.overflow}', the objective "
            f"'{settings.objective}' and seed {settings.seed}.",
            _lateness(study),
            "The file feeds.csv, beside this page, has a row per feed: the plan's policy, the best "
            "of the twelve, the predicted one, the quality of each, and the feed's delay and polls "
            "under the plan.",
            *map(Notice, results.warnings),
            Table(results.step_seconds, "Run time per step.", formats={"seconds": ".1f"}),
        ],
    )
