"""The figures of the report on a web sample."""

import numpy as np
import polars as pl
from matplotlib.ticker import MaxNLocator

from nextpoll.reports.charts import MUTED, log_ticks, plot
from nextpoll.reports.page import Chart


def silhouettes(methods: pl.DataFrame) -> Chart:
    with plot(height=3.4) as (figure, (axes,)):
        for method in methods.iter_rows(named=True):
            tried = method["tried_clusters"], method["tried_silhouettes"]
            (line,) = axes.plot(*tried, marker=".", label=method["method"])
            axes.plot(method["clusters"], method["silhouette"], "o", color=line.get_color(), ms=9)
        axes.set(xlabel="Clusters", ylabel="Silhouette")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside right upper")
    return Chart(figure, "The silhouette by number of clusters. Large dots are the ones chosen.")


def degrees(nodes: pl.DataFrame) -> Chart:
    with plot(2, height=3.2, sharey=True) as (figure, panels):
        for axes, column, label in zip(
            panels, ("in_degree", "out_degree"), ("In-links", "Out-links"), strict=True
        ):
            values, counts = np.unique(nodes[column].to_numpy(), return_counts=True)
            at_least = counts[::-1].cumsum()[::-1]
            axes.set(xlim=(0.8, 1.5 * values.max() + 1), ylim=(0.8, 1.5 * nodes.height))
            axes.loglog(values[values > 0], at_least[values > 0], marker=".")
            axes.set_xlabel(label)
            log_ticks(axes.xaxis)
            log_ticks(axes.yaxis)
        panels[0].set_ylabel("Pages with at least as many")
    return Chart(figure, "Degrees within the crawl. A power law would be a straight line.")


def distances(compared: pl.DataFrame) -> Chart:
    compared = compared.with_columns(
        label=pl.when(kind="count").then(pl.format("{} (count)", "name")).otherwise("name")
    )
    rows = compared.group_by("label", maintain_order=True).agg(pl.col("by_chance").max())
    place = {label: row for row, label in enumerate(rows["label"])}
    with plot(height=1 + 0.26 * rows.height) as (figure, (axes,)):
        axes.barh(range(rows.height), rows["by_chance"], color=MUTED, alpha=0.35, label="by chance")
        for (crawl,), each in compared.group_by("crawl", maintain_order=True):
            axes.plot(each["distance"], [place[label] for label in each["label"]], "o", label=crawl)
        axes.set_yticks(range(rows.height), [label[:40] for label in place])
        axes.set(xlabel="Distance from this sample", ylim=(rows.height - 0.5, -0.5))
        figure.legend(loc="outside right upper")
    return Chart(
        figure,
        "Total variation distance for attributes, Kolmogorov-Smirnov for counts. A dot beyond "
        "its bar is a difference that uniform samples would show less than once in twenty.",
    )
