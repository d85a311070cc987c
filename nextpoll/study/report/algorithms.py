"""Reports on the twelve published algorithms, in the published terms, and on their sweeps."""

import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import ACCENT, MUTED, duration_ticks, legend_below, log_ticks
from nextpoll.reports.page import Block, Folded, Heading, Panel, Panels, Table, Terms
from nextpoll.scheduling.metrics import with_qualities
from nextpoll.times import duration

_QUARTILES = ("q1", "median", "q3")
_TERMS = {
    "RPE": "requests per element, which is the requests spent for each post found.",
    "Quartiles": "a quarter of the values lie under q1, and three quarters under q3.",
    "Mode Feeds, mode Elements": "the quartiles of the feeds' own medians, or those over all "
    "posts and polls.",
}


def blocks(summaries: pl.DataFrame, feeds: pl.DataFrame, sweeps: pl.DataFrame) -> list[Block]:
    """Write this part. ``summaries`` and ``feeds`` are of the reported feeds' whole histories."""
    summaries = with_qualities(summaries)
    names = summaries["policy"].to_list()
    boxes = [
        Panel(
            "feeds-median-delay",
            "A feed's median delay",
            _spread(feeds, names, "median_delay_seconds"),
            _draw_delays,
            3.9,
        ),
        Panel(
            "feeds-median-rpe",
            "A feed's median RPE",
            _spread(feeds, names, "median_rpe"),
            _draw_boxes,
            3.9,
        ),
    ]
    return [
        Heading("The twelve published algorithms"),
        Terms(_TERMS),
        _table(summaries, "feeds", "Mode Feeds."),
        Folded("The same in mode Elements", [_table(summaries, "elements", "Mode Elements.")]),
        Panels(boxes, "How feeds differ: quartiles, with whiskers from 5% to 95% of feeds."),
        Panels(
            [_sweep_panel(family) for family in sweeps.partition_by("family")],
            f"Three algorithms at each value of their parameter, on {sweeps['feeds'][0]:,} base "
            "feeds. M multiplies the age of the newest post, k is the number of posts whose gaps "
            "are averaged, and θ is the number of posts to wait for.",
        ),
    ]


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


def _spread(feeds: pl.DataFrame, names: list[str], column: str) -> pl.DataFrame:
    shares = {"p5": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}
    parts = {name: pl.col(column).quantile(share, "linear") for name, share in shares.items()}
    spread = feeds.group_by("policy").agg(**parts)
    return pl.DataFrame({"policy": names}).join(spread, "policy", maintain_order="left")


def _draw_boxes(axes: Axes, spread: pl.DataFrame) -> None:
    names, low, first, median, third, high = spread.get_columns()
    places = range(len(names))
    axes.hlines(places, low, high, color=MUTED, lw=1)
    axes.hlines(places, first, third, color=ACCENT, lw=8)
    axes.plot(median, places, "|", color="white", ms=8, mew=1.5)
    axes.set_xscale("log")
    axes.set_yticks(places, names.to_list(), fontsize=9)
    axes.invert_yaxis()
    log_ticks(axes.xaxis, sparse=True)


def _draw_delays(axes: Axes, spread: pl.DataFrame) -> None:
    _draw_boxes(axes, spread)
    duration_ticks(axes.xaxis, every=2)


def _sweep_panel(family: pl.DataFrame) -> Panel:
    title = family["family"][0]
    data = family.select("value", "feeds_quality", "elements_quality", "delay_ratio")
    return Panel(f"sweep-{title.partition(',')[0].split()[-1].lower()}", title, data, _draw_sweep)


def _draw_sweep(axes: Axes, family: pl.DataFrame) -> None:
    values, *lines = family.get_columns()
    for line, label in zip(
        lines, ("quality, Feeds", "quality, Elements", "delay ratio"), strict=True
    ):
        axes.loglog(values, line, ".-", label=label)
    log_ticks(axes.xaxis)
    log_ticks(axes.yaxis)
    legend_below(axes)
