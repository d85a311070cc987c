"""Random forests and XGBoost models that predict a feed's label from its features.

No model is stored: the same snapshot and seed rebuild it in seconds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.metrics import PROTOCOLS
from nextpoll.study.selection.features import FEATURE_GROUPS
from nextpoll.study.selection.labels import ALGORITHMS

MIN_TRAINING_FEEDS = 20
# Fixed beforehand: picking the best of the four on the holdout would flatter it.
MAIN_MODEL = "random forest"


@dataclass(frozen=True)
class Predictions:
    """Each algorithm's probability, in a ``table`` row per holdout feed, protocol and model.

    ``skipped`` says why models are missing. ``importance`` is the forward forest's, by group.
    """

    table: pl.DataFrame
    skipped: list[str]
    importance: dict[str, float]


def classify(features: pl.DataFrame, labels: pl.DataFrame, seed: int) -> Predictions:
    """Train on the base feeds and predict the holdout, under each protocol."""
    keys = ["feed_id", "set", "protocol"]
    feeds = features.join(labels.select(*keys, "label"), keys, maintain_order="left")
    base_count = len(feeds.filter(set="base", protocol="forward"))
    if base_count < MIN_TRAINING_FEEDS:
        reason = (
            f"No classifier was trained: that takes {MIN_TRAINING_FEEDS} base feeds, and this "
            f"dataset has {base_count}. Add feeds to learn a choice per feed."
        )
        return Predictions(pl.DataFrame(schema={"model": pl.String}), [reason], {})

    parts, importance = [], {}
    for protocol in PROTOCOLS:
        base, holdout = (feeds.filter(set=name, protocol=protocol) for name in ("base", "holdout"))
        wanted = np.array([ALGORITHMS.index(label) for label in base["label"]])
        for suffix, known, unknown in _inputs(base, holdout):
            for name, model in _models(seed):
                probabilities = _probabilities(model, known, wanted, unknown)
                parts.append(_rows(holdout, name + suffix, probabilities))
                if name + suffix == MAIN_MODEL and len(set(wanted)) > 1:
                    importance = _grouped(model.feature_importances_)
    table = pl.concat(parts)
    has_text = table["model"].str.ends_with("text").any()
    no_text = "No classifier was trained with text, because the base feeds have none in common."
    return Predictions(table, [] if has_text else [no_text], importance)


def _models(seed: int) -> Iterator[tuple[str, Any]]:
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    yield MAIN_MODEL, RandomForestClassifier(150, min_samples_leaf=2, n_jobs=-1, random_state=seed)
    yield (
        "XGBoost",
        XGBClassifier(
            n_estimators=40,
            learning_rate=0.15,
            max_depth=4,
            max_bin=32,
            colsample_bytree=0.2,
            # One thread: OpenMP's spin-waiting is many times slower on a machine in use.
            n_jobs=1,
            random_state=seed,
        ),
    )


def _inputs(base: pl.DataFrame, holdout: pl.DataFrame) -> Iterator[tuple[str, Any, Any]]:
    known, unknown = base["features"].to_numpy(), holdout["features"].to_numpy()
    yield "", known, unknown
    if base["words"].count():
        width = len(base["words"][0])
        known_words, unknown_words = (
            feeds["words"].list.to_array(width).to_numpy() for feeds in (base, holdout)
        )
        yield " with text", np.hstack([known, known_words]), np.hstack([unknown, unknown_words])


def _probabilities(model: Any, known: Any, wanted: Ints, unknown: Any) -> Floats:
    classes, numbered = np.unique(wanted, return_inverse=True)
    probabilities = np.zeros((len(unknown), len(ALGORITHMS)))
    if len(classes) == 1:
        probabilities[:, classes] = 1.0
        return probabilities
    # On one thread, a forest adds up its trees in the same order every time.
    probabilities[:, classes] = (
        model.fit(known, numbered).set_params(n_jobs=1).predict_proba(unknown)
    )
    return probabilities


def _rows(holdout: pl.DataFrame, model: str, probabilities: Floats) -> pl.DataFrame:
    predicted = pl.Series("predicted", np.array(ALGORITHMS)[probabilities.argmax(axis=1)])
    return (
        holdout.select("feed_id", "protocol", "label", model=pl.lit(model))
        .with_columns(predicted)
        .hstack(pl.DataFrame(probabilities, ALGORITHMS, orient="row"))
    )


def _grouped(importances: Floats) -> dict[str, float]:
    parts = np.split(importances, np.cumsum(list(FEATURE_GROUPS.values()))[:-1])
    return {name: float(part.sum()) for name, part in zip(FEATURE_GROUPS, parts, strict=True)}
