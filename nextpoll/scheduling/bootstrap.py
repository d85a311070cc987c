"""How much a figure owes to which feeds happened to be in the data."""

import functools

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextpoll.arrays import Floats
from nextpoll.times import DAY

DRAWS = 1000


def resampled_sums(columns: Floats) -> Floats:
    """Sum over feeds (the rows) drawn with replacement, with one result row per draw.

    The draws depend only on the number of feeds, so policies are compared on the same ones.
    """
    blocks = np.array_split(_draws(len(columns)), 20)  # To bound the memory for many feeds.
    return np.concatenate([block @ columns for block in blocks])


@functools.lru_cache(maxsize=2)
def _draws(count: int) -> NDArray[np.uint8]:
    """Count how often each draw holds each feed."""
    random = np.random.default_rng(0)
    draws = (random.integers(count, size=count) for _ in range(DRAWS))
    return np.array([np.bincount(draw, minlength=count).astype(np.uint8) for draw in draws])


def resampled_totals(feeds: pl.DataFrame) -> dict[str, Floats]:
    """Return the main figures of ``metrics.totals``, once per draw."""
    columns = feeds.select(
        "posts", "lost_posts", "requests", "watched_seconds", "total_delay_seconds"
    )
    found, lost, requests, watched, delay = resampled_sums(columns.to_numpy().astype(np.float64)).T
    posts = found + lost
    return {
        "polls_per_feed_day": requests / watched * DAY,
        "mean_delay_seconds": delay / posts,
        "delay_ratio": delay / posts / (watched / requests / 2),
    }


def interval(draws: Floats) -> tuple[float, float]:
    """Return the bounds of the central 95% of the draws."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)


def intervals(feeds: pl.DataFrame) -> dict[str, float]:
    """Return ``NAME_low`` and ``NAME_high`` for each figure of ``resampled_totals``."""
    return {
        f"{name}_{end}": value
        for name, draws in resampled_totals(feeds).items()
        for end, value in zip(("low", "high"), interval(draws), strict=True)
    }
