"""Reports whether choosing one of the twelve algorithms per feed pays."""

import numpy as np
import polars as pl

from nextpoll.reports.charts import heatmap, plot
from nextpoll.reports.page import Chart, Section, Table
from nextpoll.scheduling.metrics import PROTOCOLS, Protocol
from nextpoll.study.selection.labels import ALGORITHMS
from nextpoll.study.selection.strategies import BEST_SINGLE, CLASSIFIER, Comparison
from nextpoll.times import duration

_PROTOCOLS = {
    "forward": "Forward protocol: features from each feed's first half, scores from its second. "
    "This is what you will get.",
    "published": "Published protocol: features from the whole history, which overlaps the "
    "scored period.",
}


def verdict(comparison: Comparison) -> str:
    single, classifier = (comparison.row(name, "forward") for name in (BEST_SINGLE, CLASSIFIER))
    assert single is not None
    name, reached = single["algorithm"], single["mean_feed_quality"]
    opening = "Among the twelve published algorithms,"
    if classifier is None:
        return f"{opening} use {name}, with a mean quality per feed of {reached:.3f}."
    published = [
        comparison.row(strategy, "published") or {} for strategy in (CLASSIFIER, BEST_SINGLE)
    ]
    figures = (
        f"mean quality per feed {classifier['mean_feed_quality']:.3f} against {reached:.3f} under "
        f"the forward protocol, and {published[0]['mean_feed_quality']:.3f} against "
        f"{published[1]['mean_feed_quality']:.3f} under the published one"
    )
    if classifier["gain_low"] > 0:
        return f"{opening} the classifier's choice beats the best single one, {name}: {figures}."
    outcome = "is ahead by no more than chance" if classifier["gain"] > 0 else "does not win"
    return f"{opening} use the best single one, {name}. The classifier {outcome}: {figures}."


def section(comparison: Comparison, labels: pl.DataFrame) -> Section:
    return Section(
        "One of the twelve per feed",
        [
            verdict(comparison),
            "The baselines and the best single algorithm are chosen on the base feeds. Optimum is "
            "each feed's best algorithm in hindsight, which no strategy can beat.",
            strategy_table(comparison, "forward"),
            strategy_table(comparison, "published"),
            _reached_chart(comparison),
            _labels_chart(labels),
        ],
    )


def strategy_table(comparison: Comparison, protocol: Protocol) -> Table:
    rows = comparison.summaries.filter(protocol=protocol)
    gains = [
        f"{gain:+.3f} ({low:+.3f} to {high:+.3f})" if low or high else ""
        for gain, low, high in rows.select("gain", "gain_low", "gain_high").rows()
    ]
    qualities = ("mean_feed_quality", "feeds_quality", "elements_quality")
    return Table(
        rows.with_columns(gain=pl.Series(gains)),
        _PROTOCOLS[protocol],
        {
            "strategy": "Strategy",
            "algorithm": "Algorithm",
            "mean_feed_quality": "Mean quality per feed",
            "gain": "Gain on the best single (95% interval)",
            "feeds_delay_median_seconds": "Median delay",
            "feeds_rpe_median": "Median RPE",
            "feeds_quality": "Quality, Feeds",
            "elements_quality": "Quality, Elements",
            "delay_ratio": "Delay ratio",
        },
        {**dict.fromkeys(qualities, ".3f"), "feeds_delay_median_seconds": duration},
        [BEST_SINGLE, CLASSIFIER],
    )


def _reached_chart(comparison: Comparison) -> Chart:
    with plot(2, height=3.6, sharey=True) as (figure, panels):
        for axes, protocol in zip(panels, reversed(PROTOCOLS), strict=True):
            choices = comparison.choices.filter(pl.col("strategy") != "Optimum", protocol=protocol)
            for own in choices.partition_by("strategy"):
                shares = np.linspace(0, 1, 101)
                qualities = np.quantile(own["quality"].to_numpy(), shares)
                axes.plot(qualities, 1 - shares, label=own["strategy"][0])
            axes.set(title=f"{protocol.capitalize()} protocol", xlabel="Quality")
        panels[0].set_ylabel("Share of feeds that reach it")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return Chart(figure, "The quality per feed that each strategy reaches. Higher is better.")


def _labels_chart(labels: pl.DataFrame) -> Chart:
    qualities = labels.filter(protocol="forward").select(ALGORITHMS).to_numpy()
    centred = qualities - qualities.mean(axis=0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    positions = np.arange(len(ALGORITHMS))
    with plot(2, height=4.6, sharey=True) as (figure, (counts, correlations)):
        for shift, protocol in zip((-0.2, 0.2), reversed(PROTOCOLS), strict=True):
            own = labels.filter(protocol=protocol)["label"].to_list()
            counts.barh(positions + shift, [own.count(n) for n in ALGORITHMS], 0.4, label=protocol)
        counts.set(title="Feeds for which it is best", xlabel="Feeds")
        counts.legend()
        limits = {"cmap": "RdBu", "vmin": -1, "vmax": 1}
        figure.colorbar(heatmap(correlations, scaled.T @ scaled, ALGORITHMS, ALGORITHMS, **limits))
        correlations.set_title("Correlation of qualities (forward)")
    return Chart(figure, "How often each algorithm is the best, and which suit the same feeds.")
