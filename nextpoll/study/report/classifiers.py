"""Reports how well the classifiers predict each feed's best algorithm."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from nextpoll.reports.charts import MUTED, heatmap, legend_below
from nextpoll.reports.page import Block, Folded, Heading, Notice, Panel, Panels, Table, Terms
from nextpoll.scheduling.metrics import PROTOCOLS
from nextpoll.study.selection import evaluation
from nextpoll.study.selection.classifiers import MAIN_MODEL, Predictions
from nextpoll.study.selection.labels import ALGORITHMS

_HEADING = Heading("The classifiers")
_TERMS = {
    "Accuracy, top k": "the share of feeds whose best algorithm the classifier ranks first, or "
    "among its first k.",
    "Precision, recall, F1": "how often its choice of an algorithm is right, how many of that "
    "algorithm's feeds it finds, and the harmonic mean of the two. A class is an algorithm.",
    "Confusion": "the number of feeds, by their best algorithm and the predicted one.",
    "ROC": "the share of an algorithm's feeds that are found, against the share of the others "
    "that are taken for them. The area under it is 0.5 for a guess, and 1 at best.",
}


def blocks(predictions: Predictions) -> list[Block]:
    table = predictions.table
    if table.is_empty():
        return [_HEADING, *map(Notice, predictions.skipped)]
    blocks: list[Block] = [_HEADING, Terms(_TERMS), overview_table(evaluation.overview(table))]
    blocks += predictions.skipped
    for protocol in reversed(PROTOCOLS):
        own = table.filter(protocol=protocol)
        main = own.filter(model=MAIN_MODEL)
        panels = Panels(
            [
                confusion_panel(main, protocol),
                _top_panel(own, protocol),
                _roc_panel(main, protocol),
            ],
            f"{protocol.capitalize()} protocol. A darker cell is a larger share of its row.",
        )
        folded = Folded("The same charts under the published protocol", [panels])
        blocks.append(panels if protocol == "forward" else folded)
    details: list[Block] = []
    for (protocol, model), own in table.group_by("protocol", "model", maintain_order=True):
        headings = {"best": "Best \\ predicted", **{name: name for name in ALGORITHMS}}
        details += [
            Table(evaluation.per_class(own), f"{model}, {protocol} protocol."),
            Table(_confusion(own), columns=headings),
        ]
    blocks.append(Folded("Precision, recall, F1 and confusion of every model", details))
    if predictions.importance:
        groups = pl.DataFrame(
            list(predictions.importance.items()), ["features", "share"], orient="row"
        )
        ranked = Table(groups.sort("share", descending=True), formats={"share": ".0%"})
        blocks.append(Folded("What the forward forest relies on", [ranked]))
    return blocks


def overview_table(overview: pl.DataFrame) -> Table:
    headings = ("Protocol", "Model", "Accuracy", "Top 3", "F1 over classes", "F1 over feeds")
    columns = dict(zip(overview.columns, headings, strict=True))
    return Table(overview, "Trained on the base feeds and scored on the holdout.", columns)


def _confusion(predictions: pl.DataFrame) -> pl.DataFrame:
    counts = pl.DataFrame(evaluation.confusion(predictions).astype(int), ALGORITHMS, orient="row")
    return counts.insert_column(0, pl.Series("best", ALGORITHMS))


def confusion_panel(predictions: pl.DataFrame, protocol: str) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        counts = data.drop("best").to_numpy()
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        heatmap(axes, shares, ALGORITHMS, ALGORITHMS, vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            color, text = (
                "white" if shares[row, column] > 0.6 else "black",
                str(counts[row, column]),
            )
            label = axes.text(column, row, text, ha="center", va="center", size=8, color=color)
            label.set_in_layout(False)
        axes.set(xlabel="Predicted", ylabel="Best in hindsight")

    title = f"Confusion of the {MAIN_MODEL}"
    return Panel(f"confusion-{protocol}", title, _confusion(predictions), draw, 4.6)


def _top_panel(predictions: pl.DataFrame, protocol: str) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        for model in data.columns[1:]:
            axes.plot(data["k"], data[model], ".-", label=model)
        axes.set(xlabel="k", ylim=(0, 1.02))
        legend_below(axes)

    models = predictions.partition_by("model")
    accuracy = {own["model"][0]: evaluation.top_k_accuracy(own) for own in models}
    data = pl.DataFrame({"k": range(1, len(ALGORITHMS) + 1), **accuracy})
    return Panel(f"top-k-{protocol}", "Top-k accuracy", data, draw, 4.6)


def _roc_panel(predictions: pl.DataFrame, protocol: str) -> Panel:
    def draw(axes: Axes, data: pl.DataFrame) -> None:
        axes.plot([0, 1], [0, 1], "--", color=MUTED, lw=1, label="a guess (0.50)")
        for own in data.partition_by("algorithm"):
            label = f"{own['algorithm'][0]} ({own['area'][0]:.2f})"
            axes.plot(own["false_positives"], own["true_positives"], lw=1.2, label=label)
        axes.set(xlabel="False positives", ylabel="True positives")
        legend_below(axes)

    rows = [
        (name, area, *point)
        for name, (false, true, area) in evaluation.roc_curves(predictions).items()
        for point in zip(false.tolist(), true.tolist(), strict=True)
    ]
    data = pl.DataFrame(
        rows, ["algorithm", "area", "false_positives", "true_positives"], orient="row"
    )
    return Panel(f"roc-{protocol}", f"ROC of the {MAIN_MODEL}", data, draw, 4.6)
