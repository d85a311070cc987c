"""Reports how well the classifiers predict each feed's best algorithm."""

import numpy as np
import polars as pl

from nextpoll.reports.charts import MUTED, heatmap, plot
from nextpoll.reports.page import Block, Chart, Folded, Heading, Notice, Section, Table
from nextpoll.scheduling.metrics import PROTOCOLS
from nextpoll.study.selection import evaluation
from nextpoll.study.selection.classifiers import MAIN_MODEL, Predictions
from nextpoll.study.selection.labels import ALGORITHMS


def section(predictions: Predictions) -> Section:
    table = predictions.table
    if table.is_empty():
        return Section("The classifiers", [Notice(reason) for reason in predictions.skipped])
    blocks: list[Block] = [overview_table(evaluation.overview(table)), *predictions.skipped]
    for protocol in reversed(PROTOCOLS):
        own = table.filter(protocol=protocol)
        charts = [confusion_chart(own.filter(model=MAIN_MODEL)), _ranking_chart(own)]
        title = f"{protocol.capitalize()} protocol"
        blocks += [Heading(title), *charts] if protocol == "forward" else [Folded(title, charts)]
    details: list[Block] = []
    for (protocol, model), own in table.group_by("protocol", "model", maintain_order=True):
        counts = pl.DataFrame(evaluation.confusion(own).astype(int), ALGORITHMS, orient="row")
        details += [
            Table(evaluation.per_class(own), f"{model}, {protocol} protocol."),
            Table(
                counts.insert_column(0, pl.Series("label", ALGORITHMS)),
                columns={"label": "Best \\ predicted", **{name: name for name in ALGORITHMS}},
            ),
        ]
    blocks.append(Folded("Precision, recall, F1 and confusion of every model", details))
    if predictions.importance:
        groups = pl.DataFrame(
            list(predictions.importance.items()), ["features", "share"], orient="row"
        )
        ranked = Table(groups.sort("share", descending=True), formats={"share": ".0%"})
        blocks.append(Folded("What the forward forest relies on", [ranked]))
    return Section("The classifiers", blocks)


def overview_table(overview: pl.DataFrame) -> Table:
    headings = ("Protocol", "Model", "Accuracy", "Top 3", "F1 over classes", "F1 over feeds")
    columns = dict(zip(overview.columns, headings, strict=True))
    return Table(overview, "Trained on the base feeds and scored on the holdout.", columns)


def confusion_chart(predictions: pl.DataFrame) -> Chart:
    counts = evaluation.confusion(predictions)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with plot(2, height=4.8, sharey=True) as (figure, panels):
        for axes, values, form in zip(panels, (counts, shares), (".0f", ".0%"), strict=True):
            heatmap(axes, values, ALGORITHMS, ALGORITHMS)
            axes.set_xlabel("Predicted")
            for row, column in np.argwhere(values):
                value = values[row, column]
                color = "white" if value > 0.6 * values.max() else "black"
                text = format(value, form).rstrip("%")
                label = axes.text(column, row, text, ha="center", va="center", size=7, color=color)
                label.set_in_layout(False)
        panels[0].set(title="Feeds", ylabel="Best in hindsight")
        panels[1].set_title("Percent of the row")
    return Chart(figure, f"Confusion matrix of the {MAIN_MODEL}.")


def _ranking_chart(predictions: pl.DataFrame) -> Chart:
    curves = evaluation.roc_curves(predictions.filter(model=MAIN_MODEL))
    with plot(2, height=3.8) as (figure, (top_k, roc)):
        for own in predictions.partition_by("model"):
            accuracy = evaluation.top_k_accuracy(own)
            top_k.plot(range(1, len(accuracy) + 1), accuracy, ".-", label=own["model"][0])
        top_k.set(title="Top-k accuracy", xlabel="k", ylim=(0, 1.02))
        top_k.legend()
        roc.plot([0, 1], [0, 1], "--", color=MUTED, lw=1)
        for name, (false, true, area) in curves.items():
            roc.plot(false, true, lw=1.2, label=f"{name} ({area:.2f})")
        roc.set(title=f"ROC, {MAIN_MODEL}", xlabel="False positives", ylabel="True positives")
        if curves:
            roc.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return Chart(figure, "How high the best algorithm ranks, and each class's ROC with its area.")
