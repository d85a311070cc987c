"""Measures how well one model's predictions, under one protocol, match the labels."""

import numpy as np
import polars as pl

from nextpoll.arrays import Floats
from nextpoll.study.selection.labels import ALGORITHMS

_MEASURES = ("precision", "recall", "f1")


def confusion(predictions: pl.DataFrame) -> Floats:
    """Count feeds by label (rows) and prediction."""
    from sklearn.metrics import confusion_matrix

    counts = confusion_matrix(predictions["label"], predictions["predicted"], labels=ALGORITHMS)
    return np.asarray(counts, np.float64)


def per_class(predictions: pl.DataFrame) -> pl.DataFrame:
    """Compute precision, recall and F1 of the classes that occur, then their two averages."""
    from sklearn.metrics import precision_recall_fscore_support

    labels, predicted = predictions["label"].to_list(), predictions["predicted"].to_list()
    classes = [name for name in ALGORITHMS if name in {*labels, *predicted}]
    *measures, feeds = precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=0
    )
    columns = {
        name: [*values, values.mean(), np.average(values, weights=feeds)]
        for name, values in zip(_MEASURES, measures, strict=True)
    }
    names = [*classes, "mean over classes", "mean over feeds"]
    return pl.DataFrame({"class": names, **columns, "feeds": [*map(int, feeds), None, None]})


def top_k_accuracy(predictions: pl.DataFrame) -> Floats:
    """Compute, for k from 1, the share of feeds whose label is among the k likeliest algorithms."""
    order = np.argsort(-predictions.select(ALGORITHMS).to_numpy(), axis=1, kind="stable")
    hits = np.array(ALGORITHMS)[order] == predictions["label"].to_numpy()[:, None]
    return np.asarray(hits.cumsum(axis=1).mean(axis=0))


def roc_curves(predictions: pl.DataFrame) -> dict[str, tuple[Floats, Floats, float]]:
    """Compute each class's false and true positive rates against the rest, and their area."""
    from sklearn.metrics import auc, roc_curve

    curves = {}
    for name in ALGORITHMS:
        is_label = (predictions["label"] == name).to_numpy()
        if 0 < is_label.sum() < len(is_label):
            false, true, _ = roc_curve(is_label, predictions[name].to_numpy())
            curves[name] = (false, true, float(auc(false, true)))
    return curves


def overview(predictions: pl.DataFrame) -> pl.DataFrame:
    """Summarise the predictions in one row per protocol and model."""
    rows = []
    for (protocol, model), part in predictions.group_by("protocol", "model", maintain_order=True):
        top_k, f1 = top_k_accuracy(part), per_class(part)["f1"]
        rows.append((protocol, model, top_k[0], top_k[2], f1[-2], f1[-1]))
    columns = ["protocol", "model", "accuracy", "top_3", "macro_f1", "weighted_f1"]
    return pl.DataFrame(rows, columns, orient="row")
