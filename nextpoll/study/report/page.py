"""Puts the sections together under the answer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextpoll.plurals import counted
from nextpoll.reports.page import Block, Facts, Notice, Report, Section, Table, Terms
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import per_feed
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.scheduling.registry import policy_named
from nextpoll.study.cohort import Study
from nextpoll.study.curve import BATCHED, Curve
from nextpoll.study.record import StudyRecord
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
# A fault in less of the data than this is listed at the end, and does not open the report.
_NOTABLE_SHARE = 0.01
_SAMPLE = (
    "This is the built-in sample, not your data: CollegeMsg, the message times of a student "
    "network in 2004. To study your own feeds, run 'nextpoll run FILE'."
)
_TERMS = {
    "Poll, delay": "one request for a feed's new posts, and the time from a post to the poll that "
    "finds it.",
    "Fixed timer": "polling every feed at one steady interval.",
    "Delay ratio": "the mean delay, divided by that of a fixed timer that makes as many requests. "
    "1 is no better than the timer, and 0.5 halves the delay.",
    "Held-out feeds": "the 40% of feeds on which the figures are measured. All fitting and "
    "choosing is done on the other 60%, the base feeds.",
    "95% interval": "the range that holds a figure in 95% of 1,000 random redraws of the feeds.",
}
_PUBLISHED_TERMS = {
    "Quality": "a score that weighs the median delay and the median requests per post equally, "
    "and gives the best algorithm 1. Medians hide long waits, so the delay ratio stands beside it.",
    "Classifier": "a model that predicts a feed's best algorithm from features of its post times.",
    "Forward protocol": "features come from each feed's first half, and scores from its second. "
    "This is what you would get.",
    "Published protocol": "features come from the whole history, which overlaps what is scored.",
}
_OVERFLOWS = {
    "none": "more new posts than that cost nothing",
    "pages": "more new posts than that cost further requests",
    "lose": "new posts beyond that are lost",
}


@dataclass(frozen=True)
class StudyResults:
    """``warnings`` has what the checks found, each with the share of the data that it is about."""

    name: str
    snapshot: str
    study: Study
    warnings: Mapping[str, float]
    record: StudyRecord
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
    gain = f": {1 - ratio:.0%} less delay" if ratio < 0.995 else ": no gain on this data"
    if results.study.settings.overflow == "lose":
        gain = " and never loses a post" + (gain if ratio < 0.995 else "")
    return [
        f"Use {what}. At {polls:.1f} polls per feed per day, posts arrive after "
        f"{duration(delay)} on average, against {duration(DAY / polls / 2)} with a fixed timer "
        f"that makes as many requests{gain}.{_caveats(results.study, expected)}"
        f"{_with_batches(results)}",
        _basis(results.study, expected),
        strategies.verdict(results.comparison),
    ]


def _with_batches(results: StudyResults) -> str:
    return "".join(
        f" With batches of {results.study.settings.batch}, at {own['polls_per_feed_day']:.1f} "
        f"requests per feed per day, they arrive after {duration(own['mean_delay_seconds'])}: "
        f"{1 - own['delay_ratio']:.0%} less delay than the timer, where a platform offers probes."
        for own in results.curve.at_budget.filter(policy=BATCHED).to_dicts()
    )


def _caveats(study: Study, expected: Mapping[str, float]) -> str:
    text = ""
    if study.settings.overflow == "lose":
        text += (
            f" {expected['lost_share']:.1%} of the posts are lost, and each of those counts as a "
            "day later than the poll that missed it. A real timer loses posts too, so it does "
            "worse than that figure."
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
    study, decision = results.study, results.decision
    priced = results.curve.at_budget.filter("priced")["policy"]
    leading = decision.strategy if decision.strategy in priced else DEFAULT_POLICY
    both = study.sets.values()
    feeds = Histories.of({i: t for part in both for i, t in zip(part.feed_ids, part, strict=True)})
    objective = study.settings.objective
    sections = [
        budget.section(results.curve, leading, len(decision.plan.assigned)),
        feed_delays.section(
            decision.feeds.filter(set=study.reported_set), decision.expected, objective
        ),
        plan.section(decision, objective),
        rhythm.section(feeds, study.draws),
        _published(results),
        _about(results, feeds),
    ]
    record = results.record
    footer = (
        f"Study {record.study_id}, made on {iso(record.created_at)[:10]} by nextpoll "
        f"{record.versions['nextpoll']} (code {record.code}) from snapshot {results.snapshot}. "
        "All times are in UTC."
    )
    title = f"When to poll: {results.name}" + (f", {record.label}" if record.label else "")
    return Report(title, _opening(results), sections, footer)


def _opening(results: StudyResults) -> list[Block]:
    """Say what to use, what that gains and what it costs, and what casts doubt on that."""
    study, decision, expected = results.study, results.decision, results.decision.expected
    headline, basis, _ = answer(results)
    polls, ratio = expected["polls_per_feed_day"], expected["delay_ratio"]
    is_mixed = decision.strategy == SELECTOR
    facts = {
        "Use": "a policy per feed" if is_mixed else decision.strategy,
        "It gains": f"{1 - ratio:.0%} less delay" if ratio < 0.995 else "nothing here",
        "It costs, per feed": f"{polls:.1f} polls a day",
        "Mean delay": duration(expected["mean_delay_seconds"]),
    }
    for delay in results.curve.at_budget.filter(policy=BATCHED)["mean_delay_seconds"]:
        facts[f"With batches of {study.settings.batch}"] = duration(delay)
    if study.settings.overflow == "lose":
        facts["Posts lost"] = f"{expected['lost_share']:.1%}"
    doubts = [_SAMPLE] if results.record.is_sample else []
    doubts += filter(None, [results.record.skipped])
    if any(share >= _NOTABLE_SHARE for share in results.warnings.values()):
        doubts.append("The data has faults that may skew this; see 'About this study'.")
    count = len(decision.feeds)
    cost = (
        f"For the {counted(count, 'feed')} that took part, that is about {polls * count:,.0f} "
        f"requests a day. The gain is a mean: {expected['slower_feeds_share']:.0%} of the feeds "
        "wait longer than with the timer."
    )
    rule = "" if is_mixed else policy_named(decision.strategy).description
    policy = "a rule for when to poll a feed next." + (rule and f" {decision.strategy}: {rule}")
    terms = {"Policy": policy, **_TERMS}
    return [headline, *map(Notice, doubts), Facts(facts), cost, basis, Terms(terms)]


def _published(results: StudyResults) -> Section:
    twelve = results.twelve.filter(set=results.study.reported_set, protocol="published")
    feeds = results.curve.feeds.filter(pl.col("policy").is_in(ALGORITHMS))
    return Section(
        "The published study",
        [
            "This part repeats 'When she posts next?' (2021) on your data, for those who compare "
            "with the literature. It asks which of twelve simple policies, which it calls "
            "algorithms, suits each feed. It has a measure of its own, and does not change the "
            "answer above.",
            Terms(_PUBLISHED_TERMS),
            strategies.verdict(results.comparison),
            *algorithms.blocks(twelve, feeds, results.sweeps),
            *strategies.blocks(results.comparison, results.labels),
            *classifiers.blocks(results.predictions),
        ],
    )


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
            f"Settings: a budget of {settings.budget:.3g} polls per feed per day, the objective "
            f"'{settings.objective}' and seed {settings.seed}, which decides the split. The source "
            f"shows a window of {settings.window} posts at a time, and "
            f"{_OVERFLOWS[settings.overflow]} (overflow '{settings.overflow}').",
            *(
                [f"Only feeds with the tags {', '.join(settings.tags)} count."]
                if settings.tags
                else []
            ),
            _lateness(study),
            "The file feeds.csv, beside this page, has a row per feed: the plan's policy, the best "
            "of the twelve, the predicted one, the quality of each, and the feed's delay and polls "
            "under the plan. The folder figures has each chart as SVG, beside its data as CSV.",
            *map(Notice, results.warnings),
            Table(results.step_seconds, "Run time per step.", formats={"seconds": ".1f"}),
        ],
    )
