"""Reports on the twelve published algorithms, in the published terms, and on their sweeps."""

import polars as pl

from nextpoll.reports.charts import PALETTE, duration_ticks, log_ticks, plot
from nextpoll.reports.page import Chart, Folded, Section, Table
from nextpoll.scheduling.metrics import with_qualities
from nextpoll.scheduling.registry import POLICIES
from nextpoll.times import duration

_QUARTILES = ("q1", "median", "q3")


def section(summaries: pl.DataFrame, feeds: pl.DataFrame, sweeps: pl.DataFrame) -> Section:
    """Write the section. ``summaries`` and ``feeds`` are of the reported feeds' whole histories."""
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
    count = len(families)
    with plot(count, 2, height=4.6, sharex="col", sharey="row") as (figure, panels):
        for upper, lower, family in zip(panels[:count], panels[count:], families, strict=True):
            for mode in ("feeds", "elements"):
                label = f"mode {mode.capitalize()}"
                upper.semilogx(family["value"], family[f"{mode}_quality"], ".-", label=label)
            lower.loglog(family["value"], family["delay_ratio"], ".-", color=PALETTE[2])
            lower.set_xlabel(family["family"][0])
            log_ticks(lower.xaxis)
        panels[0].set(ylabel="Quality", ylim=(0, 1.05))
        panels[0].legend()
        panels[count].set_ylabel("Delay ratio")
        log_ticks(panels[count].yaxis)
    return Chart(figure, f"Parameter sweeps on {sweeps['feeds'][0]:,} base feeds.")
