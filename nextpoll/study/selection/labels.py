"""Rates each feed under the twelve algorithms, and makes the best of them its label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nextpoll.arrays import Floats
from nextpoll.scheduling.metrics import quality
from nextpoll.scheduling.registry import TWELVE

ALGORITHMS = [policy.name for policy in TWELVE]


def by_policy(replays: pl.DataFrame, column: str, policies: Sequence[str]) -> Floats:
    """Make a matrix of feeds by policies from replays that all list their feeds alike."""
    parts = replays.select("policy", column).partition_by("policy", as_dict=True)
    return np.column_stack([parts[name,][column].to_numpy() for name in policies]).astype(float)


def optimum_labels(replays: pl.DataFrame) -> pl.DataFrame:
    """Give each feed and protocol a row with a quality per algorithm, and the best as ``label``."""
    qualities = quality(
        by_policy(replays, "median_delay_seconds", ALGORITHMS),
        by_policy(replays, "median_rpe", ALGORITHMS),
    )
    feeds = replays.filter(policy=ALGORITHMS[0]).select("feed_id", "set", "protocol")
    # Rounded, so that a tie goes to the earlier algorithm and not to the last bit of a float.
    labels = np.array(ALGORITHMS)[qualities.round(12).argmax(axis=1)]
    return feeds.with_columns(pl.Series("label", labels)).hstack(
        pl.DataFrame(qualities, ALGORITHMS, orient="row")
    )
