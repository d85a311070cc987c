"""The twelve published algorithms, in the published terms, and their parameter sweeps."""

import polars as pl

from nextpoll.polling.metrics import with_qualities
from nextpoll.polling.registry import POLICIES
from nextpoll.reports.charts import duration_ticks, log_ticks, plot
from nextpoll.reports.page import Chart, Folded, Section, Table
from nextpoll.times import duration

_QUARTILES = ("q1", "median", "q3")


def section(summaries: pl.DataFrame, feeds: pl.DataFrame, sweeps: pl.DataFrame) -> Section:
    """``summaries`` and ``feeds`` are of the reported feeds' whole histories."""
    summaries = with_qualities(summaries)
    rules = [(policy.name, policy.description) for policy in POLICIES.values()]
    return Section(
        "The twelve published algorithms",
        [
            "RPE is the requests spent per post found. Quality weighs median delay and median RPE "
            "equally, and gives the best algorithm 1. Medians hide long waits and wasted polls, "
            "so the delay ratio stands beside it.",
            _table(summaries, "feeds", "Mode Feeds: quartiles of the feeds' own medians."),
            _table(summaries, "elements", "Mode Elements: quartiles over all posts and polls."),
            _box_chart(feeds, summaries["policy"].to_list()),
            _sweep_chart(sweeps),
            Folded(
                "What each policy does",
                [Table(pl.DataFrame(rules, ["policy", "interval"], orient="row"))],
            ),
        ],
    )


def _table(summaries: pl.DataFrame, mode: str, caption: str) -> Table:
    delays = {f"{mode}_delay_{part}_seconds": f"Delay, {part}" for part in _QUARTILES}
    rpe = {f"{mode}_rpe_{part}": f"RPE, {part}" for part in _QUARTILES}
    quality = f"{mode}_quality"
    return Table(
        summaries,
        caption,
        {
            "policy": "Algorithm",
            **delays,
            **rpe,
            quality: "Quality",
            "requests": "Requests",
            "delay_ratio": "Delay ratio",
        },
        {**dict.fromkeys(delays, duration), quality: ".3f"},
        summaries.filter(pl.col(quality) == 1)["policy"].to_list(),
    )


def _box_chart(feeds: pl.DataFrame, names: list[str]) -> Chart:
    with plot(2, height=4.2, sharey=True) as (figure, (delay, rpe)):
        for axes, column in ((delay, "median_delay_seconds"), (rpe, "median_rpe")):
            values = [feeds.filter(policy=name)[column].to_numpy() for name in names]
            axes.boxplot(values, orientation="horizontal", whis=(5, 95), showfliers=False)
            axes.set_xscale("log")
        delay.set_yticks(range(1, len(names) + 1), names)
        delay.invert_yaxis()
        delay.set_title("A feed's median delay")
        rpe.set_title("A feed's median RPE")
        duration_ticks(delay.xaxis, every=2)
        log_ticks(rpe.xaxis)
    return Chart(figure, "How feeds differ: quartiles, with whiskers from 5% to 95% of feeds.")


def _sweep_chart(sweeps: pl.DataFrame) -> Chart:
    families = sweeps.partition_by("family")
    lines = {
        "feeds_quality": "quality, mode Feeds",
        "elements_quality": "quality, mode Elements",
        "delay_ratio": "delay ratio (lower is better)",
    }
    with plot(len(families), height=3.4) as (figure, panels):
        for axes, family in zip(panels, families, strict=True):
            for column, label in lines.items():
                axes.semilogx(family["value"], family[column], ".-", label=label)
            axes.set(xlabel=family["family"][0], ylim=(0, None))
            log_ticks(axes.xaxis)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return Chart(figure, f"Parameter sweeps on {sweeps['feeds'][0]:,} base feeds.")
