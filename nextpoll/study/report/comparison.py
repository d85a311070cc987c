"""The page that compares kept studies with the first of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import MUTED, PALETTE, legend_below, log_ticks
from nextpoll.reports.page import Block, Notice, Panel, Panels, Report, Section, Table, Terms
from nextpoll.scheduling.plan import DEFAULT_POLICY
from nextpoll.study.comparing import FIGURES, Compared, paired
from nextpoll.study.record import differences
from nextpoll.study.report.budget import timer_line
from nextpoll.times import duration, iso

_RATIO, _DELAY, _SPEND = FIGURES
_HEADINGS = {_RATIO: "Delay ratio", _DELAY: "Mean delay", _SPEND: "Polls per feed per day"}
_SIGNED: dict[str, Callable[[float], str]] = {
    _RATIO: "{:+.3f}".format,
    _DELAY: lambda seconds: f"{'-' if seconds < 0 else '+'}{duration(abs(seconds))}",
    _SPEND: "{:+.2f}".format,
}
_TERMS = {
    "Delay ratio": "the mean delay from a post to the poll that finds it, divided by that of a "
    "fixed timer that makes as many requests. Lower is better.",
    "Held-out feeds": "those on which a study is measured, and on which nothing was fitted.",
    "Paired 95% interval": "the range that holds a difference in 95% of 1,000 random redraws of "
    "the feeds that both studies held out. Each redraw takes the same feeds for both.",
}


def comparison(dataset: str, studies: Sequence[Compared]) -> tuple[list[str], Report]:
    """Return a sentence on each study but the first, and the page."""
    first, *others = studies
    found = {each.study.title: paired(first.held_out(), each.held_out()) for each in others}
    findings = [_finding(repr(first.study.title), repr(name), each) for name, each in found.items()]
    removed = [Notice(f"{s.study.title}: {s.study.removed}") for s in studies if s.study.removed]
    sections = [
        Section("The settings that differ", [_settings(studies)]),
        Section("The curves", [_curves(studies)]),
        Section(f"Differences from {first.study.title}", _differences(found)),
    ]
    opening: list[Block] = [*findings, *removed, Terms(_TERMS), _overview(studies)]
    footer = "Made by nextpoll from the studies " + ", ".join(
        f"{each.study.study_id} of {iso(each.study.created_at)[:10]}" for each in studies
    )
    return findings, Report(f"Studies compared: {dataset}", opening, sections, f"{footer}.")


def _finding(first: str, other: str, found: Mapping[str, float] | None) -> str:
    if found is None:
        return f"{other} and {first} hold out too few of the same feeds to be compared in pairs."
    delay, spend = found[_DELAY], found[_SPEND]
    low, high = found[f"{_RATIO}_low"], found[f"{_RATIO}_high"]
    if not any((delay, spend, low, high)):
        return f"{other} and {first} come out the same on the {found['feeds']:,} feeds of both."
    verdict = "better" if high < 0 else "worse" if low > 0 else "the same within chance"
    return (
        f"Against {first}, {other} makes {abs(spend):.1f} {'fewer' if spend < 0 else 'more'} polls "
        f"per feed per day, and posts arrive {duration(abs(delay))} "
        f"{'sooner' if delay < 0 else 'later'}. Its delay ratio is {verdict}: "
        f"{found[_RATIO]:+.3f} (paired 95% interval {low:+.3f} to {high:+.3f}, on "
        f"{found['feeds']:,} feeds)."
    )


def _overview(studies: Sequence[Compared]) -> Table:
    rows = [
        {"study": each.study.title, "policy": each.study.strategy, **each.study.metrics}
        for each in studies
    ]
    table = pl.DataFrame(rows, infer_schema_length=None).with_columns(
        lost=pl.col("lost_posts") / (pl.col("posts") + pl.col("lost_posts"))
    )
    columns = {"study": "Study", "policy": "Policy", **_HEADINGS, "feeds": "Held-out feeds"}
    columns |= {"lost": "Posts lost"} if table["lost"].sum() else {}
    formats: dict[str, Any] = {_RATIO: ".3f", _DELAY: duration, "lost": ".1%"}
    return Table(table, "Each study's plan, on its own held-out feeds.", columns, formats)


def _settings(studies: Sequence[Compared]) -> Block:
    if not (found := differences([each.study for each in studies])):
        return "None do: these studies have one snapshot of the posts, and the same settings."
    columns = {"setting": "Setting", **{each.study.study_id: each.study.title for each in studies}}
    rows = [(name, *values) for name, values in found.items()]
    caption = "A snapshot is the posts as they were when a study began."
    table = pl.DataFrame(rows, list(columns), orient="row")
    return Table(table, caption if "snapshot" in found else "", columns)


def _curves(studies: Sequence[Compared]) -> Panels:
    """Draw each study's policy, or the default where that has no price and so no curve."""
    parts = []
    for each in studies:
        study, priced = each.study, each.points.filter("priced")
        policy = study.strategy if study.strategy in priced["policy"] else DEFAULT_POLICY
        bounds = [f"{name}_{end}" for name in (_RATIO, _DELAY) for end in ("low", "high")]
        curve = priced.filter(policy=policy).select("policy", *FIGURES, *bounds)
        plan = pl.DataFrame([{"policy": study.strategy, **study.metrics}]).select(curve.columns)
        parts += [
            rows.select(pl.lit(study.title).alias("study"), pl.all(), is_plan=rows is plan)
            for rows in (curve, plan)
        ]
    data = pl.concat(parts)
    panels = [
        Panel("mean-delay", _HEADINGS[_DELAY], data, _draw_delay, 4.2),
        Panel("delay-ratio", _HEADINGS[_RATIO], data, _draw_ratio, 4.2),
    ]
    return Panels(
        panels,
        "What each study's policy gives at other budgets, with its 95% interval. A large dot is "
        "the study's own plan. Studies that differ only in their budget lie on one curve.",
    )


def _draw(axes: Axes, data: pl.DataFrame, column: str) -> None:
    for rank, own in enumerate(data.partition_by("study")):
        plan, curve = own.filter("is_plan"), own.filter(~pl.col("is_plan"))
        color, x = PALETTE[rank], curve[_SPEND]
        axes.plot(x, curve[column], color=color, lw=1.5, label=own["study"][0][:24])
        low, high = curve[f"{column}_low"], curve[f"{column}_high"]
        axes.fill_between(x, low, high, color=color, alpha=0.12, lw=0)
        axes.plot(plan[_SPEND], plan[column], "o", color=color, ms=8, mec="white", zorder=3)


def _draw_delay(axes: Axes, data: pl.DataFrame) -> None:
    _draw(axes, data, _DELAY)
    timer_line(axes, data[_SPEND])
    legend_below(axes)


def _draw_ratio(axes: Axes, data: pl.DataFrame) -> None:
    _draw(axes, data, _RATIO)
    axes.axhline(1, ls="--", color=MUTED, lw=1, label="fixed timer")
    axes.set(xscale="log", xlabel=_HEADINGS[_SPEND], ylim=(0, None))
    log_ticks(axes.xaxis)
    legend_below(axes)


def _differences(found: Mapping[str, Mapping[str, float] | None]) -> list[Block]:
    def cell(each: Mapping[str, float], name: str) -> str:
        value, low, high = (_SIGNED[name](each[name + end]) for end in ("", "_low", "_high"))
        return f"{value} ({low} to {high})"

    rows = [
        (title, each["feeds"], *(cell(each, name) for name in FIGURES))
        for title, each in found.items()
        if each
    ]
    if not rows:
        return ["Pairs need studies of the same feeds with the same seed."]
    columns = {"study": "Study", "feeds": "Feeds in common", **_HEADINGS}
    caption = "Each difference, with its paired 95% interval."
    return [Table(pl.DataFrame(rows, list(columns), orient="row"), caption, columns)]
