"""Each feed's quality under the twelve algorithms, and the best of them: its label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nextpoll.arrays import Floats
from nextpoll.scheduling.metrics import quality
from nextpoll.scheduling.registry import TWELVE

ALGORITHMS = [policy.name for policy in TWELVE]


def by_policy(replays: pl.DataFrame, column: str, policies: Sequence[str]) -> Floats:
    """A column of the replays as a matrix of feeds by policies. All list their feeds alike."""
    parts = replays.select("policy", column).partition_by("policy", as_dict=True)
    return np.column_stack([parts[name,][column].to_numpy() for name in policies]).astype(float)


def optimum_labels(replays: pl.DataFrame) -> pl.DataFrame:
    """One row per feed and protocol: a quality column per algorithm, and the ``label``."""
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
