"""Reports when the dataset's feeds post."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from nextpoll.reports.charts import ACCENT, duration_ticks, heatmap
from nextpoll.reports.page import Panel, Panels, Section, Table, Terms
from nextpoll.scheduling.histories import Histories
from nextpoll.study import rhythm
from nextpoll.study.draws import Draws
from nextpoll.times import DAY, HOUR, iso

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_RASTER_FEEDS = 80
_RASTER_POSTS = 3000
_RASTER_COLUMNS = 300
_BURSTINESS = (
    "how uneven the gaps between posts are: -1 for a clock, 0 for chance, near 1 for bursts."
)


def section(feeds: Histories, draws: Draws) -> Section:
    activity = rhythm.activity(feeds)
    return Section(
        "The data's rhythm",
        [
            Panels(
                [
                    _week_panel(feeds),
                    _raster_panel(draws.sample(feeds, _RASTER_FEEDS)),
                    _gaps_panel(feeds),
                ],
                "Darker is more. Over the week, every feed counts alike. Among the gaps, bursts "
                "lie at the lower left, and steady feeds on the diagonal.",
            ),
            Terms({"Burstiness": _BURSTINESS}),
            _activity_table(activity),
            Panels(
                _example_panels(feeds, activity),
                "A typical feed of each kind: its posts by day and time of day.",
            ),
        ],
    )


def _week_panel(feeds: Histories) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        drawn = heatmap(axes, data.drop("day").to_numpy(), _WEEKDAYS, [], vmin=0)
        axes.figure.colorbar(drawn, label="% of posts")
        axes.set(xlabel="Hour (UTC)")
        axes.set_xticks(range(0, 24, 3), data.columns[1::3])

    percent = 100 * rhythm.weekly_profile(feeds)
    data = pl.DataFrame(percent.round(6), [str(hour) for hour in range(24)], orient="row")
    data = data.insert_column(0, pl.Series("day", _WEEKDAYS))
    return Panel("hours-of-the-week", "Posts by hour of the week", data, draw)


def _activity_table(activity: pl.DataFrame) -> Table:
    classes = pl.DataFrame(
        list(rhythm.ACTIVITY_CLASSES.items()), ["activity", "meaning"], orient="row"
    )
    counted = activity.group_by("activity").agg(
        feeds=pl.len(),
        median_posts_per_day=pl.col("posts_per_day").median(),
        median_burstiness=pl.col("burstiness").median(),
    )
    table = classes.join(counted, "activity", "left", maintain_order="left")
    return Table(table.with_columns(pl.col("feeds").fill_null(0)), "Feeds by kind of activity.")


def _raster_panel(feeds: Histories) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        counts = data.drop("from").to_numpy().T
        norm = PowerNorm(0.4, 0, np.quantile(counts[counts > 0], 0.98))
        axes.imshow(counts, "Blues", norm, aspect="auto", interpolation="none")
        ticks = range(_RASTER_COLUMNS // 6, _RASTER_COLUMNS, _RASTER_COLUMNS // 3)
        axes.set_xticks(ticks, [data["from"][tick][:10] for tick in ticks])
        axes.set(yticks=[], ylabel=f"{len(counts)} random feeds")
        axes.grid(False)

    shown = sorted(feeds, key=lambda times: int(times[0]))
    start, end = (int(t) for t in np.quantile(np.concatenate(shown), [0.001, 1]))
    edges = np.linspace(start, end, _RASTER_COLUMNS + 1)
    rows = {f"row_{row}": np.histogram(times, edges)[0] for row, times in enumerate(shown, 1)}
    data = pl.DataFrame({"from": list(map(iso, edges[:-1])), **rows})
    return Panel("posts-over-time", "Posts over time", data, draw)


def _example_panels(feeds: Histories, activity: pl.DataFrame) -> list[Panel]:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        axes.plot(data["day"], data["hour"], ".", ms=2.5, alpha=0.6, color=ACCENT, rasterized=True)
        axes.set(xlabel="Days", ylabel="Hour (UTC)", ylim=(0, 24), yticks=range(0, 25, 6))

    panels = []
    for own in activity.with_row_index().sort("posts_per_day", "index").partition_by("activity"):
        index, kind = own.select("index", "activity").row(len(own) // 2)
        times = feeds[index][-_RASTER_POSTS:]
        days, hours = ((times - times[0]) / DAY).round(1), (times % DAY / HOUR).round(1)
        data = pl.DataFrame({"day": days, "hour": hours})
        panels.append(Panel(f"typical-{kind}", kind.capitalize(), data, draw, 2.6))
    return panels


def _gaps_panel(feeds: Histories) -> Panel:
    edges = rhythm.TIME_MAP_EDGES

    def draw(axes: Axes, data: pl.DataFrame) -> None:
        counts = data["posts"].to_numpy().reshape(len(edges) - 1, -1)
        mesh = axes.pcolormesh(
            edges, edges, counts, cmap="Blues", norm=PowerNorm(0.5), rasterized=True
        )
        axes.set(xscale="log", yscale="log", xlabel="Gap before a post", ylabel="Gap after it")
        duration_ticks(axes.xaxis, every=3)
        duration_ticks(axes.yaxis, every=3)
        axes.figure.colorbar(mesh, label="Posts")

    before, after = (grid.ravel().round(1) for grid in np.meshgrid(edges[:-1], edges[:-1]))
    posts = rhythm.time_map(feeds).ravel().astype(int)
    data = pl.DataFrame({"gap_before_seconds": before, "gap_after_seconds": after, "posts": posts})
    return Panel("gaps", "One gap against the next", data, draw)
