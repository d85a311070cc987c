"""Reports whether choosing one of the twelve algorithms per feed pays."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import heatmap, legend_below
from nextpoll.reports.page import Block, Folded, Heading, Panel, Panels, Table, Terms
from nextpoll.scheduling.metrics import PROTOCOLS, Protocol
from nextpoll.study.selection.labels import ALGORITHMS
from nextpoll.study.selection.strategies import BEST_SINGLE, CLASSIFIER, Comparison
from nextpoll.times import duration

_TERMS = {
    "Baseline Feeds, Baseline Elements": "the algorithm of the highest quality in that mode.",
    "Best single algorithm": "the one of the highest mean quality per feed. Like the baselines, "
    "it is chosen on the base feeds.",
    "Optimum": "each feed's best algorithm in hindsight, whose quality per feed nothing can beat.",
    "Random forest, XGBoost": "two kinds of classifier, both made of many decision trees. With "
    "text, they also see which words a feed uses.",
}


def verdict(comparison: Comparison) -> str:
    single, classifier = (comparison.row(name, "forward") for name in (BEST_SINGLE, CLASSIFIER))
    assert single is not None
    name, reached = single["algorithm"], single["mean_feed_quality"]
    opening = f"Among the twelve published algorithms, the best single one is {name}"
    if classifier is None:
        return f"{opening}, with a mean quality per feed of {reached:.3f}."
    published = [
        comparison.row(strategy, "published") or {} for strategy in (CLASSIFIER, BEST_SINGLE)
    ]
    figures = (
        f"mean quality per feed {classifier['mean_feed_quality']:.3f} against {reached:.3f} under "
        f"the forward protocol, and {published[0]['mean_feed_quality']:.3f} against "
        f"{published[1]['mean_feed_quality']:.3f} under the published one"
    )
    outcome = "is ahead by no more than chance" if classifier["gain"] > 0 else "does not win"
    subject = "The classifier"
    if classifier["gain_low"] > 0:
        subject, outcome = "The classifier's choice", "beats it"
    return f"{opening}. {subject} {outcome}: {figures}."


def blocks(comparison: Comparison, labels: pl.DataFrame) -> list[Block]:
    return [
        Heading("One of the twelve per feed"),
        Terms(_TERMS),
        strategy_table(comparison, "forward"),
        Folded("The same under the published protocol", [strategy_table(comparison, "published")]),
        Panels(
            [_reached_panel(comparison, protocol) for protocol in reversed(PROTOCOLS)],
            "The quality per feed that each strategy reaches. Higher is better.",
        ),
        Panels(
            [_labels_panel(labels), _correlation_panel(labels)],
            "How often each algorithm is the best, and which suit the same feeds.",
        ),
    ]


def strategy_table(comparison: Comparison, protocol: Protocol) -> Table:
    rows = comparison.summaries.filter(protocol=protocol)
    gains = [
        f"{gain:+.3f} ({low:+.3f} to {high:+.3f})" if low or high else ""
        for gain, low, high in rows.select("gain", "gain_low", "gain_high").rows()
    ]
    qualities = ("mean_feed_quality", "feeds_quality", "elements_quality")
    return Table(
        rows.with_columns(gain=pl.Series(gains)),
        f"{protocol.capitalize()} protocol.",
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


def _reached_panel(comparison: Comparison, protocol: Protocol) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        for strategy in data.columns[1:]:
            label = strategy.removeprefix("Classification, ").removesuffix(" algorithm")
            axes.plot(data[strategy], data["share_of_feeds"], label=label)
        axes.set(xlabel="Quality", ylabel="Share of feeds that reach it")
        legend_below(axes)

    choices = comparison.choices.filter(pl.col("strategy") != "Optimum", protocol=protocol)
    shares = np.linspace(0, 1, 101)
    reached = {
        own["strategy"][0]: np.quantile(own["quality"].to_numpy(), shares)
        for own in choices.partition_by("strategy")
    }
    data = pl.DataFrame({"share_of_feeds": (1 - shares).round(2), **reached})
    return Panel(f"quality-{protocol}", f"{protocol.capitalize()} protocol", data, draw, 4.2)


def _labels_panel(labels: pl.DataFrame) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        places = np.arange(len(data))
        for shift, protocol in zip((-0.2, 0.2), data.columns[1:], strict=True):
            axes.barh(places + shift, data[protocol], 0.4, label=protocol)
        axes.set_yticks(places, ALGORITHMS, fontsize=9)
        axes.invert_yaxis()
        legend_below(axes)

    best = {each: labels.filter(protocol=each)["label"].to_list() for each in reversed(PROTOCOLS)}
    counts = {str(protocol): list(map(own.count, ALGORITHMS)) for protocol, own in best.items()}
    data = pl.DataFrame({"algorithm": ALGORITHMS, **counts})
    return Panel("best-algorithms", "Feeds for which it is best", data, draw, 4.2)


def _correlation_panel(labels: pl.DataFrame) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        values = data.drop("algorithm").to_numpy()
        drawn = heatmap(axes, values, ALGORITHMS, ALGORITHMS, cmap="RdBu", vmin=-1, vmax=1)
        axes.figure.colorbar(drawn, ticks=[-1, 0, 1])

    qualities = labels.filter(protocol="forward").select(ALGORITHMS).to_numpy()
    centred = qualities - qualities.mean(axis=0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    data = pl.DataFrame((scaled.T @ scaled).round(6), ALGORITHMS, orient="row")
    data = data.insert_column(0, pl.Series("algorithm", ALGORITHMS))
    return Panel("quality-correlation", "Correlation of qualities (forward)", data, draw, 4.2)
