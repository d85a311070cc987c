"""The published comparison: one algorithm for all, the best in hindsight, or a predicted one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextpoll.scheduling.bootstrap import interval, resampled_sums
from nextpoll.scheduling.metrics import (
    PROTOCOLS,
    Protocol,
    Scores,
    score,
    summarise,
    with_qualities,
)
from nextpoll.scheduling.registry import POLICIES
from nextpoll.scheduling.replay import replay
from nextpoll.study.cohort import Study
from nextpoll.study.selection.classifiers import MAIN_MODEL
from nextpoll.study.selection.labels import ALGORITHMS

BEST_SINGLE = "Best single algorithm"
CLASSIFIER = f"Classification, {MAIN_MODEL}"


@dataclass(frozen=True)
class Comparison:
    """The strategies' ``choices``, with algorithm and quality per feed, and their ``summaries``."""

    choices: pl.DataFrame
    summaries: pl.DataFrame

    def row(self, strategy: str, protocol: Protocol) -> dict[str, Any] | None:
        found = self.summaries.filter(strategy=strategy, protocol=protocol)
        return found.row(0, named=True) if len(found) else None


def compare(
    study: Study, summaries: pl.DataFrame, labels: pl.DataFrame, predictions: pl.DataFrame
) -> Comparison:
    """Choose each strategy on the base feeds, and measure it on the holdout."""
    choices, compared = [], []
    for protocol in PROTOCOLS:
        known = labels.filter(protocol=protocol)
        reported = known.filter(set=study.reported_set)
        singles = _singles(summaries.filter(set="base", protocol=protocol), known)
        chosen = {strategy: [name] * len(reported) for strategy, name in singles.items()}
        chosen["Optimum"] = reported["label"].to_list()
        if len(predictions):
            own = predictions.filter(protocol=protocol)
            for (model,), part in own.group_by("model", maintain_order=True):
                chosen[f"Classification, {model}"] = part["predicted"].to_list()
        reached = {strategy: _reached(reported, names) for strategy, names in chosen.items()}
        rows = [
            {
                "protocol": protocol,
                "strategy": strategy,
                "algorithm": singles.get(strategy, "per feed"),
                **_against(reached[strategy], reached[BEST_SINGLE]),
                **summarise(_scores(study, names, protocol)),
            }
            for strategy, names in chosen.items()
        ]
        compared.append(with_qualities(pl.DataFrame(rows)))
        choices += [
            frame.with_columns(protocol=pl.lit(protocol), strategy=pl.lit(strategy))
            for strategy, frame in reached.items()
        ]
    return Comparison(pl.concat(choices), pl.concat(compared))


def _singles(base_summaries: pl.DataFrame, labels: pl.DataFrame) -> dict[str, str]:
    twelve = with_qualities(pl.concat(base_summaries.filter(policy=name) for name in ALGORITHMS))
    qualities = {
        "Baseline Feeds": twelve["feeds_quality"].to_numpy(),
        "Baseline Elements": twelve["elements_quality"].to_numpy(),
        BEST_SINGLE: labels.filter(set="base").select(ALGORITHMS).to_numpy().mean(axis=0),
    }
    return {strategy: ALGORITHMS[values.argmax()] for strategy, values in qualities.items()}


def _reached(labels: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    columns = [ALGORITHMS.index(name) for name in names]
    qualities = labels.select(ALGORITHMS).to_numpy()[np.arange(len(names)), columns]
    return pl.DataFrame({"feed_id": labels["feed_id"], "algorithm": names, "quality": qualities})


def _against(reached: pl.DataFrame, single: pl.DataFrame) -> Mapping[str, float]:
    qualities = reached["quality"].to_numpy()
    gains = qualities - single["quality"].to_numpy()
    low, high = interval(resampled_sums(gains[:, None]) / len(gains))
    return {
        "mean_feed_quality": float(qualities.mean()),
        "gain": float(gains.mean()),
        "gain_low": low,
        "gain_high": high,
    }


def _scores(study: Study, names: Sequence[str], protocol: Protocol) -> Scores:
    """Replay the choices again, as mode Elements needs every post's delay, which is not stored."""
    settings, parts = study.settings, []
    for name in dict.fromkeys(names):
        feeds = study.reported.take(index for index, own in enumerate(names) if own == name)
        policy = study.prepared(POLICIES[name])
        parts.append(score(replay(policy, feeds, overflow=settings.overflow), protocol))
    return Scores.joined(parts)
