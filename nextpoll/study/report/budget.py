"""Reports the curve of delay against requests, and the two questions that it answers."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import MUTED, duration_ticks, legend_below, log_ticks
from nextpoll.reports.page import Block, Folded, Heading, Panel, Panels, Section, Table, Terms
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.scheduling.registry import policy_named
from nextpoll.study.curve import BATCHED, Curve, delay_for_quotas, quota_for_delays
from nextpoll.times import DAY, duration

# A timer's delays are spread evenly over its interval; each statistic is a share of that.
_STATISTICS = {
    "mean_delay_seconds": ("Mean delay", 0.5),
    "elements_delay_median_seconds": ("Median delay", 0.5),
    "elements_delay_p95_seconds": ("95th percentile of delay", 0.95),
}
_MARKERS = "s^vDPX*"
_SPEND, _MEAN = "polls_per_feed_day", "mean_delay_seconds"
_CURVE_TERMS = {
    "Budget, or quota": "the polls that may be spent, per feed and day.",
    "Price": "the delay that one poll is worth. A policy with a price polls less as that rises, so "
    "it can keep to any budget and has a curve. A policy without one is a single point.",
    "Median, 95th percentile": "the delay that half of the posts stay under, and 19 in 20.",
}
_TABLE_TERMS = {
    "Freshness": "the share of the time in which no post is waiting to be found.",
    "Age": "how long the oldest waiting post has waited, on average over all the time.",
}


def section(curve: Curve, policy: str, feed_count: int) -> Section:
    """Write the section, and answer the two questions for the priced policy ``policy``."""
    own = curve.feeds.filter(policy=policy)
    panels = [curve_panel(curve.points, column, policy) for column in _STATISTICS]
    fixed = curve.points.filter(~pl.col("priced")).select("policy", _SPEND, _MEAN)
    unpriced = Panel("unpriced-policies", "The policies without a price", fixed, _draw_fixed, 6)
    blocks: list[Block] = [
        Terms(_CURVE_TERMS),
        Panels(
            panels, "Delay against requests for every policy. Lower and further left is better."
        ),
    ]
    if (drawn := curve.points["feeds"][0]) < (reported := curve.at_budget["feeds"][0]):
        blocks.append(f"The curve is drawn on a random {drawn:,} of the {reported:,} feeds.")
    return Section(
        "The budget curve",
        [
            *blocks,
            Heading("What delay does my quota buy?"),
            _quota_table(delay_for_quotas(own), policy, feed_count),
            Heading("What quota does this delay need?"),
            _delay_table(quota_for_delays(own), policy, feed_count),
            *_with_batches(curve.feeds.filter(policy=BATCHED), feed_count),
            Heading("Every policy"),
            "Policies with a price were set to the budget on the base feeds. The others spend "
            "what their rule says, so compare them by the delay ratio.",
            Terms(_TABLE_TERMS),
            policy_table(curve.at_budget, [policy]),
            Panels([unpriced], "Those below the line have less delay than a fixed timer."),
            Folded("What each policy does", [_rules_table(curve.at_budget["policy"])]),
        ],
    )


def _with_batches(own: pl.DataFrame, feed_count: int) -> list[Block]:
    if own.is_empty():
        return []
    return [
        Heading("The same with batches"),
        "A probe is one request that tells which feeds of a batch have changed. Every probe and "
        "every fetch counts as a poll here, while the fixed timer still reads one feed a request. "
        f"This curve is drawn on {own['feed_id'].n_unique():,} of the feeds. With fewer than a few "
        "batches of them, probes go out half empty, and more feeds would gain more.",
        "Accounts on Mastodon, Bluesky, YouTube and X can be probed, and the poller then uses "
        f"{DEFAULT_POLICY} for them, whichever policy the plan names. Web feeds and Facebook Pages "
        "cannot. Feeds that post less often than the budget could fetch them gain most.",
        _quota_table(delay_for_quotas(own), BATCHED, feed_count),
        _delay_table(quota_for_delays(own), BATCHED, feed_count),
    ]


def curve_panel(points: pl.DataFrame, column: str = _MEAN, leading: str = DEFAULT_POLICY) -> Panel:
    title, share = _STATISTICS[column]
    bounds = pl.selectors.by_name(f"{column}_low", f"{column}_high", require_all=False)
    data = points.select("policy", "priced", _SPEND, column, bounds)
    data = data.sort(pl.col("policy") != leading, maintain_order=True)
    name = f"curve-{title.lower().replace(' ', '-')}"
    return Panel(name, title, data, partial(_draw_curves, column=column, share=share), 4.4)


def timer_line(axes: Axes, spends: pl.Series, share: float = 0.5) -> None:
    """Draw the fixed timer, and label the axes of delay against requests."""
    span = np.array([spends.min(), spends.max()])
    axes.loglog(span, share * DAY / span, "--", color=MUTED, lw=1, label="fixed timer")
    axes.set_xlabel("Polls per feed per day")
    duration_ticks(axes.yaxis)
    log_ticks(axes.xaxis)


def _rules_table(names: pl.Series) -> Table:
    probing = "When a probe has shown a change, or as forecast does if the feed is too busy."
    rules = [(n, probing if n == BATCHED else policy_named(n).description) for n in names]
    return Table(pl.DataFrame(rules, ["policy", "next poll"], orient="row"))


def policy_table(at_budget: pl.DataFrame, highlight: Collection[str] = ()) -> Table:
    spread = [f"{low:.2f} to {high:.2f}" for low, high in _ends(at_budget, "delay_ratio_")]
    delays = {column: title for column, (title, _) in _STATISTICS.items()}
    return Table(
        at_budget.with_columns(spread=pl.Series(spread)).sort("delay_ratio", "policy"),
        columns={
            "policy": "Policy",
            "delay_ratio": "Delay ratio",
            "spread": "95% interval",
            "polls_per_feed_day": "Polls per feed per day",
            **delays,
            "freshness": "Freshness",
            "age_seconds": "Age",
            **_lost_column(at_budget),
        },
        formats={
            **dict.fromkeys([*delays, "age_seconds"], duration),
            "freshness": ".1%",
            "lost_share": ".1%",
        },
        highlight=highlight,
    )


def _draw_curves(axes: Axes, points: pl.DataFrame, column: str, share: float) -> None:
    for rank, own in enumerate(points.filter("priced").partition_by("policy")):
        x, label = own[_SPEND], own["policy"][0]
        axes.plot(x, own[column], "o-", ms=3, lw=1.2 if rank else 2.4, label=label)
        if f"{column}_low" in own.columns and rank == 0:
            axes.fill_between(x, own[f"{column}_low"], own[f"{column}_high"], alpha=0.15, lw=0)
    fixed = points.filter(~pl.col("priced"))
    axes.plot(fixed[_SPEND], fixed[column], "s", color=MUTED, ms=3, label="without a price")
    timer_line(axes, points[_SPEND], share)
    legend_below(axes, 3)


def _draw_fixed(axes: Axes, points: pl.DataFrame) -> None:
    for rank, (name, spend, delay) in enumerate(points.iter_rows()):
        axes.plot(spend, delay, _MARKERS[rank % len(_MARKERS)], ms=5, alpha=0.85, label=name)
    timer_line(axes, points[_SPEND])
    axes.set_ylabel("Mean delay")
    legend_below(axes)


def _quota_table(read_off: pl.DataFrame, policy: str, feed_count: int) -> Table:
    spread = [f"{duration(low)} to {duration(high)}" for low, high in _ends(read_off)]
    return Table(
        read_off.with_columns(
            total=pl.col("given") * feed_count, spread=pl.Series(spread, dtype=pl.String)
        ),
        columns={
            "given": "Polls per feed per day",
            "total": f"Requests per day for {feed_count:,} such feeds",
            "answer": f"Mean delay with {policy}",
            "spread": "95% interval",
            "timer": "With a fixed timer",
            **_lost_column(read_off),
        },
        formats={
            "lost_share": ".1%",
            "given": "g",
            "total": ",.0f",
            "answer": duration,
            "timer": duration,
        },
    )


def _delay_table(read_off: pl.DataFrame, policy: str, feed_count: int) -> Table:
    spread = [f"{low:.1f} to {high:.1f}" for low, high in _ends(read_off)]
    return Table(
        read_off.with_columns(
            total=pl.col("answer") * feed_count, spread=pl.Series(spread, dtype=pl.String)
        ),
        columns={
            "given": "Mean delay",
            "total": f"Requests per day for {feed_count:,} such feeds",
            "answer": f"Polls per feed per day with {policy}",
            "spread": "95% interval",
            "timer": "With a fixed timer",
            **_lost_column(read_off),
        },
        formats={
            "lost_share": ".1%",
            "given": duration,
            "total": ",.0f",
            "answer": ".1f",
            "timer": ".1f",
        },
    )


def _lost_column(figures: pl.DataFrame) -> dict[str, str]:
    return {"lost_share": "Posts lost"} if figures["lost_share"].sum() else {}


def _ends(frame: pl.DataFrame, prefix: str = "") -> list[tuple[float, ...]]:
    return frame.select(f"{prefix}low", f"{prefix}high").rows()
