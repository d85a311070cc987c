"""Compares two studies' plans on the feeds that both held out."""

from dataclasses import dataclass

import polars as pl

from nextpoll.scheduling.bootstrap import interval, resampled_totals
from nextpoll.scheduling.metrics import totals
from nextpoll.study.record import StudyRecord

FIGURES = ("delay_ratio", "mean_delay_seconds", "polls_per_feed_day")


@dataclass(frozen=True, eq=False)
class Compared:
    """A study with its tables ``polling_plan``, ``replay`` and ``curve_points``."""

    study: StudyRecord
    plan: pl.DataFrame
    replays: pl.DataFrame
    points: pl.DataFrame

    def held_out(self) -> pl.DataFrame:
        """Return the sums of each held-out feed under the policy that the plan gives it."""
        replays = self.replays.filter(set="holdout", protocol="published")
        return replays.join(self.plan, ["feed_id", "policy"], "semi").sort("feed_id")


def paired(first: pl.DataFrame, other: pl.DataFrame) -> dict[str, float] | None:
    """Return by how much ``other`` exceeds ``first`` in each of ``FIGURES``, with intervals.

    Each redraw takes the same feeds for both, so what the feeds have in common cancels out.
    There is no answer with fewer than two feeds in common.
    """
    both = [
        own.join(rest, "feed_id", "semi").sort("feed_id")
        for own, rest in ((first, other), (other, first))
    ]
    if len(both[0]) < 2:
        return None
    (before, after), (drawn_before, drawn_after) = map(totals, both), map(resampled_totals, both)
    found: dict[str, float] = {"feeds": len(both[0])}
    for name in FIGURES:
        low, high = interval(drawn_after[name] - drawn_before[name])
        found |= {name: after[name] - before[name], f"{name}_low": low, f"{name}_high": high}
    return found
