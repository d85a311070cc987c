"""Describes when feeds post: by hour of the week, gap after gap, and by kind of activity."""

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.histories import Histories
from nextpoll.times import DAY, HOUR

ACTIVITY_CLASSES = {
    "dormant": "Silent at the end of the data, for 30 days and 20 of its mean gaps",
    "constant": "Gaps more even than chance",
    "random": "Gaps about as uneven as chance and a daily rhythm make them",
    "bursty": "Runs of posts between long pauses",
}
TIME_MAP_EDGES = np.geomspace(1, 365 * DAY, 61)

_THURSDAY = 3  # The epoch's weekday, with Monday as 0.


def hour_of_week(times: Ints) -> Ints:
    """Return each time's hour of the week, where 0 is Monday from 00:00 UTC."""
    return (times // HOUR + _THURSDAY * 24) % 168


def weekly_profile(feeds: Histories) -> Floats:
    """Compute the shares of posts by weekday (rows) and hour, with every feed counting alike."""
    weights = np.repeat(1 / feeds.post_counts, feeds.post_counts) / len(feeds)
    return np.bincount(hour_of_week(feeds.times), weights, 168).reshape(7, 24).astype(np.float64)


def time_map(feeds: Histories) -> Floats:
    """Count posts by the gap after (rows) and the gap before, in ``TIME_MAP_EDGES``."""
    size = len(TIME_MAP_EDGES) - 1
    counts = np.zeros(size * size)
    for times in feeds:
        bins = (np.searchsorted(TIME_MAP_EDGES, np.diff(times), "right") - 1).clip(0, size - 1)
        np.add.at(counts, bins[1:] * size + bins[:-1], 1)
    return counts.reshape(size, size)


def activity(feeds: Histories) -> pl.DataFrame:
    """Describe each feed by its class, its posts per day and its burstiness.

    Burstiness is Goh and Barabási's (deviation - mean) / (deviation + mean) of the gaps: -1 for
    a clock, 0 for a Poisson process and near 1 for bursts.
    """
    end = feeds.times.max()
    rows = []
    for feed_id, times in zip(feeds.feed_ids, feeds, strict=True):
        gaps = np.diff(times)
        mean, deviation = float(gaps.mean()), float(gaps.std())
        burstiness = (deviation - mean) / (deviation + mean)
        if end - times[-1] > max(30 * DAY, 20 * mean):
            kind = "dormant"
        else:
            kind = "constant" if burstiness < -0.1 else "bursty" if burstiness > 0.3 else "random"
        rows.append((feed_id, kind, DAY / mean, burstiness))
    return pl.DataFrame(rows, ["feed_id", "activity", "posts_per_day", "burstiness"], orient="row")
