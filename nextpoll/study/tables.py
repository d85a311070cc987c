"""A study's results as flat tables, for exports, bundles and notebooks alike."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from nextpoll.study.record import SNAPSHOT

Facts = Mapping[str, Any]


class StudyTable(NamedTuple):
    """``view`` makes the table from what ``asset`` has stored: its rows and its facts."""

    description: str
    asset: str
    view: Callable[[pl.DataFrame, Facts], pl.DataFrame] = lambda rows, _: rows


def _fact(name: str) -> Callable[[pl.DataFrame, Facts], pl.DataFrame]:
    return lambda _, facts: pl.DataFrame(facts[name], infer_schema_length=None)


def _posts(rows: pl.DataFrame, _: Facts) -> pl.DataFrame:
    return rows.with_columns((pl.selectors.integer() * 1000).cast(pl.Datetime("ms", "UTC")))


def _split(rows: pl.DataFrame, _: Facts) -> pl.DataFrame:
    return rows.select("feed_id", "set", posts=pl.col("times").list.len())


def _features(rows: pl.DataFrame, _: Facts) -> pl.DataFrame:
    from nextpoll.study.selection.features import FEATURE_GROUPS

    names = [
        f"{group.replace(' ', '_')}_{number}"
        for group, size in FEATURE_GROUPS.items()
        for number in range(size)
    ]
    numbers = pl.DataFrame(rows["features"].to_numpy(), names, orient="row")
    return rows.select("feed_id", "set", "protocol").hstack(numbers)


STUDY_TABLES = {
    "snapshot": StudyTable(
        "One row per post that it started from, without text.", SNAPSHOT, _posts
    ),
    "validation": StudyTable("One row per check on those posts.", "validation"),
    "feed_split": StudyTable(
        "One row per feed that took part, with its set.", "feed_split", _split
    ),
    "fitted_policies": StudyTable("One row per policy, with its price.", "fitted_policies"),
    "replay": StudyTable("One row per policy, feed and protocol.", "replay"),
    "replay_summaries": StudyTable(
        "One row per policy, set and protocol.", "replay", _fact("summaries")
    ),
    "budget_curve": StudyTable("One row per held-out feed, policy and price.", "budget_curve"),
    "curve_points": StudyTable(
        "One row per policy and price, with intervals.", "budget_curve", _fact("points")
    ),
    "policy_summaries": StudyTable(
        "One row per policy at the budget, with intervals.", "budget_curve", _fact("at_budget")
    ),
    "polling_plan": StudyTable("One row per feed, with its policy and price.", "polling_plan"),
    "plan_scores": StudyTable(
        "One row per candidate for the plan and set.", "polling_plan", _fact("scores")
    ),
    "parameter_sweeps": StudyTable("One row per algorithm and value.", "parameter_sweeps"),
    "optimum_labels": StudyTable(
        "One row per feed and protocol, with the best algorithm.", "optimum_labels"
    ),
    "feed_features": StudyTable(
        "One row per feed and protocol, with 830 features.", "feed_features", _features
    ),
    "classifiers": StudyTable("One row per held-out feed, protocol and model.", "classifiers"),
    "strategy_comparison": StudyTable(
        "One row per held-out feed, protocol and strategy.", "strategy_comparison"
    ),
    "strategy_summaries": StudyTable(
        "One row per protocol and strategy.", "strategy_comparison", _fact("summaries")
    ),
}
