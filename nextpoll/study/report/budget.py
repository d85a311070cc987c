"""Reports the curve of delay against requests, and the two questions that it answers."""

from collections.abc import Collection

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import MUTED, PALETTE, duration_ticks, log_ticks, plot
from nextpoll.reports.page import Block, Chart, Heading, Section, Table
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.study.curve import Curve, delay_for_quotas, quota_for_delays
from nextpoll.times import DAY, duration

# A timer's delays are spread evenly over its interval; each statistic is a share of that.
_STATISTICS = {
    "mean_delay_seconds": ("Mean delay", 0.5),
    "elements_delay_median_seconds": ("Median delay", 0.5),
    "elements_delay_p95_seconds": ("95th percentile of delay", 0.95),
}
_MARKERS = "s^vDPX*"


def section(curve: Curve, policy: str, feed_count: int) -> Section:
    """Write the section, and answer the two questions for the priced policy ``policy``."""
    own = curve.feeds.filter(policy=policy)
    blocks: list[Block] = [curve_chart(curve.points)]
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
            Heading("Every policy"),
            "The delay ratio divides a policy's mean delay by that of a fixed timer that makes "
            "as many requests: 1 is no better than the timer, and 0.5 halves the delay. Policies "
            "with a price per poll were set to the budget on the base feeds; the others spend "
            "what their rule says. Intervals hold 95% of 1,000 resamplings of the feeds.",
            policy_table(curve.at_budget, [policy]),
        ],
    )


def curve_chart(points: pl.DataFrame) -> Chart:
    with plot(3, height=5.6, width=10.4, sharex=True, sharey=True) as (figure, panels):
        for axes, (column, (title, share)) in zip(panels, _STATISTICS.items(), strict=True):
            _draw_panel(axes, points, column, share)
            axes.set(title=title, xlabel="Polls per feed per day")
        duration_ticks(panels[0].yaxis)
        log_ticks(panels[0].xaxis)
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=8
        )
    return Chart(
        figure, "Delay against requests for every policy. Lower and further left is better."
    )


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


def _draw_panel(axes: Axes, points: pl.DataFrame, column: str, timer_share: float) -> None:
    spends = points["polls_per_feed_day"].to_numpy()
    span = np.array([spends.min(), spends.max()])
    axes.loglog(span, timer_share * DAY / span, "--", color=MUTED, lw=1, label="fixed timer")
    curves = points.filter("priced").partition_by("policy")
    curves.sort(key=lambda own: own["policy"][0] != DEFAULT_POLICY)
    for rank, own in enumerate(curves):
        x, label, color = own["polls_per_feed_day"], own["policy"][0], PALETTE[rank]
        axes.plot(x, own[column], "o-", color=color, ms=3, lw=1.2 if rank else 2.4, label=label)
        if f"{column}_low" in own.columns and rank == 0:
            axes.fill_between(x, own[f"{column}_low"], own[f"{column}_high"], alpha=0.15, lw=0)
    for rank, row in enumerate(points.filter(~pl.col("priced")).iter_rows(named=True)):
        style = {"marker": _MARKERS[rank % len(_MARKERS)], "color": PALETTE[3 + rank % 8]}
        x, y = row["polls_per_feed_day"], row[column]
        axes.plot(x, y, ls="", ms=4.5, alpha=0.85, label=row["policy"], **style)  # type: ignore[arg-type]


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
