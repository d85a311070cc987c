"""Estimates how late each feed shows its posts, from the polls that missed and found them."""

import numpy as np
import polars as pl

from nextpoll.arrays import Ints
from nextpoll.times import DAY

# A lag must explain this many posts more than no lag does, so that a few backdated ones set none.
_MARGIN = 3


def polled_lags(posts: pl.DataFrame, polls: pl.DataFrame) -> dict[str, int]:
    """Return the lag in seconds of each feed that has one.

    ``posts`` have ``feed_id``, ``time`` and ``first_seen_at``; ``polls`` have ``feed_id`` and
    ``polled_at``. A post stated at t, missed at p and found at q had a lag from p - t to q - t.
    """
    missed = pl.col("polled_at").shift().over("feed_id")
    spans = polls.unique().sort("polled_at").with_columns(missed_at=missed).drop_nulls()
    found = posts.join(
        spans, left_on=["feed_id", "first_seen_at"], right_on=["feed_id", "polled_at"]
    ).select(
        "feed_id",
        low=pl.col("missed_at") - pl.col("time"),
        high=pl.col("first_seen_at") - pl.col("time"),
    )
    feeds = found.filter(pl.col("low") < DAY, pl.col("high") > 0).group_by("feed_id").agg(pl.all())
    late = feeds.filter(pl.col("low").list.max() > 0)
    lags = {feed: _likeliest(np.sort(low), np.sort(high)) for feed, low, high in late.iter_rows()}
    return {feed_id: lag for feed_id, lag in lags.items() if lag}


def _likeliest(low: Ints, high: Ints) -> int:
    """Return the smallest of the lags that fit the most posts."""
    lags = np.append(0, low[low > 0])
    fitting = np.searchsorted(low, lags, "right") - np.searchsorted(high, lags, "right")
    best = fitting.argmax()
    return int(lags[best]) if fitting[best] >= fitting[0] + _MARGIN else 0
