"""Describes a feed by its post times, and by its text, for the selectors."""

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.metrics import PROTOCOLS, known_before_scoring
from nextpoll.study.cohort import Study
from nextpoll.study.rhythm import hour_of_week
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

_GAP_HOURS = 14 * 24
_WEEKS = 52
_DAYS = 30
_TEXT_POSTS = 200  # The newest; more would cost memory and say little new about a feed.

FEATURE_GROUPS = {
    "share by hour of the week": 168,
    "share by hour of the day": 24,
    "share by minute of the hour": 60,
    "gap statistics": 7,
    "gap percentiles": 101,
    "cumulative gap histogram": _GAP_HOURS,
    "posts per week": _WEEKS,
    "deviation of gaps per week": _WEEKS,
    "posts per day": _DAYS,
}


def time_features(times: Ints) -> Floats:
    """The groups of ``FEATURE_GROUPS``, in order. Weeks and days count back from the last post."""
    gaps = np.diff(times).astype(np.float64)
    ordered = np.sort(gaps)
    by_hour = np.bincount(hour_of_week(times), minlength=168) / len(times)
    age = times[-1] - times
    return np.concatenate(
        [
            by_hour,
            by_hour.reshape(7, 24).sum(axis=0),
            np.bincount(times // MINUTE % 60, minlength=60) / len(times),
            _gap_statistics(ordered),
            np.interp(np.linspace(0, len(gaps) - 1, 101), np.arange(len(gaps)), ordered),
            np.searchsorted(ordered, np.arange(1, _GAP_HOURS + 1) * HOUR, "right") / len(gaps),
            _sums(age // WEEK, None, _WEEKS),
            _deviations(age[1:] // WEEK, gaps),
            _sums(age // DAY, None, _DAYS),
        ]
    )


def feed_features(study: Study, posts: pl.DataFrame) -> pl.DataFrame:
    """One row per feed and protocol, from no more posts than that protocol allows."""
    texts = study.settings.within_period(posts.select("feed_id", "time", "text")).drop_nulls()
    parts = []
    for set_name, feeds in study.sets.items():
        for protocol in PROTOCOLS:
            counts = known_before_scoring(feeds, protocol)
            known = [times[:count] for times, count in zip(feeds, counts, strict=True)]
            features = np.array([time_features(times) for times in known], np.float32)
            frame = pl.DataFrame({"feed_id": feeds.feed_ids, "features": features})
            until = frame.select("feed_id", until=np.array([times[-1] for times in known]))
            parts.append(
                frame.join(
                    _joined_texts(texts, until), "feed_id", "left", maintain_order="left"
                ).with_columns(set=pl.lit(set_name), protocol=pl.lit(protocol))
            )
    return pl.concat(parts)


def _joined_texts(texts: pl.DataFrame, until: pl.DataFrame) -> pl.DataFrame:
    return (
        texts.join(until, "feed_id", maintain_order="left")
        .filter(pl.col("time") <= pl.col("until"))
        .group_by("feed_id")
        .agg(pl.col("text").tail(_TEXT_POSTS).str.join(" "))
    )


def _gap_statistics(ordered: Floats) -> Floats:
    mean, deviation = ordered.mean(), ordered.std()
    scaled = (ordered - mean) / (deviation or 1.0)
    squared = scaled * scaled
    kurtosis, skew = (squared * squared).mean() - 3, (squared * scaled).mean()
    spread = ordered[-1] - ordered[0]
    return np.array([mean, deviation, deviation**2, len(ordered), spread, kurtosis, skew])


def _sums(bins: Ints, values: Floats | None, size: int) -> Floats:
    return np.bincount(np.minimum(bins, size), values, size + 1)[:size].astype(np.float64)


def _deviations(weeks: Ints, gaps: Floats) -> Floats:
    counts = np.maximum(_sums(weeks, None, _WEEKS), 1)
    mean = _sums(weeks, gaps, _WEEKS) / counts
    return np.sqrt(np.maximum(_sums(weeks, gaps * gaps, _WEEKS) / counts - mean * mean, 0))
