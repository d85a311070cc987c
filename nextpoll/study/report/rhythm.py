"""Reports when the dataset's feeds post."""

import numpy as np
import polars as pl
from matplotlib.colors import PowerNorm

from nextpoll.reports.charts import ACCENT, duration_ticks, heatmap, plot
from nextpoll.reports.page import Chart, Section, Table
from nextpoll.scheduling.histories import Histories
from nextpoll.study import rhythm
from nextpoll.times import DAY, HOUR, iso

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_RASTER_FEEDS = 80
_RASTER_POSTS = 3000


def section(feeds: Histories) -> Section:
    activity = rhythm.activity(feeds)
    return Section(
        "The data's rhythm",
        [
            week_chart(feeds),
            _activity_table(activity),
            _raster_chart(feeds),
            _examples_chart(feeds, activity),
            _time_map_chart(feeds),
        ],
    )


def week_chart(feeds: Histories) -> Chart:
    hours = [str(hour) for hour in range(24)]
    with plot(height=2.6) as (figure, (axes,)):
        drawn = heatmap(axes, 100 * rhythm.weekly_profile(feeds), _WEEKDAYS, hours, vmin=0)
        figure.colorbar(drawn, label="% of posts")
        axes.set_xlabel("Hour (UTC)")
    return Chart(figure, "Posts by hour of the week. Every feed counts alike.")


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


def _raster_chart(feeds: Histories) -> Chart:
    shown = sorted(feeds.sample(_RASTER_FEEDS), key=lambda times: int(times[0]))
    start, end = (int(t) for t in np.quantile(np.concatenate(shown), [0.001, 1]))
    edges = np.linspace(start, end, 601)
    counts = np.array([np.histogram(times, edges)[0] for times in shown])
    with plot(height=3.8) as (figure, (axes,)):
        norm = PowerNorm(0.4, 0, np.quantile(counts[counts > 0], 0.98))
        axes.imshow(counts, "Blues", norm, aspect="auto", interpolation="none")
        ticks = range(50, 600, 100)
        axes.set_xticks(ticks, [iso(edges[tick])[:10] for tick in ticks])
        axes.set(yticks=[], ylabel=f"{len(shown)} feeds")
        axes.grid(False)
    return Chart(figure, "Posts over time, one row per feed of a random sample. Darker is more.")


def _examples_chart(feeds: Histories, activity: pl.DataFrame) -> Chart:
    classes = activity.with_row_index().sort("posts_per_day", "feed_id").partition_by("activity")
    typical = [own.row(len(own) // 2, named=True) for own in classes]
    with plot(len(typical), height=3, sharey=True) as (figure, panels):
        for axes, row in zip(panels, typical, strict=True):
            times = feeds[row["index"]][-_RASTER_POSTS:]
            days, hours = (times - times[0]) / DAY, times % DAY / HOUR
            axes.plot(days, hours, ".", ms=2.5, alpha=0.6, color=ACCENT, rasterized=True)
            axes.set(title=f"{row['activity']}: {row['feed_id'][-24:]}", xlabel="Days")
        panels[0].set(ylabel="Hour (UTC)", ylim=(0, 24), yticks=range(0, 25, 6))
    return Chart(figure, "A typical feed of each kind: its posts by day and time of day.")


def _time_map_chart(feeds: Histories) -> Chart:
    edges = rhythm.TIME_MAP_EDGES
    with plot(height=4.4) as (figure, (axes,)):
        counts = rhythm.time_map(feeds)
        mesh = axes.pcolormesh(
            edges, edges, counts, cmap="Blues", norm=PowerNorm(0.5), rasterized=True
        )
        axes.set(xscale="log", yscale="log", xlabel="Gap before a post", ylabel="Gap after it")
        axes.set_box_aspect(1)
        duration_ticks(axes.xaxis, every=2)
        duration_ticks(axes.yaxis, every=2)
        figure.colorbar(mesh, label="Posts")
    return Chart(
        figure, "Time map: bursts lie at the lower left, and steady feeds on the diagonal."
    )
