"""Describes a feed by its post times, and by its text, for the selectors."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.metrics import PROTOCOLS, Protocol, known_before_scoring
from nextpoll.study.cohort import Study
from nextpoll.study.rhythm import hour_of_week
from nextpoll.study.selection.words import word_weights
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

_GAP_HOURS = 14 * 24
_WEEKS = 52
_DAYS = 30
_TEXT_POSTS = 200  # The newest; more would cost time and say little new about a feed.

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
    """Compute the ``FEATURE_GROUPS``, in order. Weeks and days count back from the last post."""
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


def feed_features(
    study: Study, posts: pl.DataFrame, texts: Callable[[], Iterable[pl.Series]]
) -> pl.DataFrame:
    """Describe each feed under each protocol, from no more posts than that protocol allows.

    Each call of ``texts`` goes through the text of ``posts``, in consecutive pieces.
    """
    has_text = pl.concat(text.is_not_null() for text in texts())
    written = posts.select("feed_id", "time").with_row_index("place").filter(has_text)
    written = study.settings.within_period(written)
    tables = []
    for protocol in PROTOCOLS:
        table = pl.concat(_by_time(study, name, protocol) for name in study.sets)
        chosen = partial(_chosen_texts, texts, _newest(written, table))
        tables.append(
            table.drop("until").with_columns(word_weights(chosen, table["set"] == "base"))
        )
    return pl.concat(table.filter(set=name) for name in study.sets for table in tables)


def upgraded(features: pl.DataFrame) -> pl.DataFrame:
    """Weigh the words in features of an early version, which stored each feed's joined text."""
    if "text" not in features.columns:
        return features

    def weighed(table: pl.DataFrame) -> pl.DataFrame:
        texts = table.select("text").with_row_index("feed")
        words = word_weights(partial(texts.iter_slices, 10), table["set"] == "base")
        return table.drop("text").with_columns(words)

    return pl.concat(map(weighed, features.partition_by("protocol")))


def _by_time(study: Study, set_name: str, protocol: Protocol) -> pl.DataFrame:
    """Describe a set's feeds by their times. ``until`` is the last one that may be known."""
    feeds = study.sets[set_name]
    counts = known_before_scoring(feeds, protocol)
    known = [times[:count] for times, count in zip(feeds, counts, strict=True)]
    features = np.array([time_features(times) for times in known], np.float32)
    until = np.array([times[-1] for times in known])
    table = pl.DataFrame({"feed_id": feeds.feed_ids, "features": features, "until": until})
    return table.with_columns(set=pl.lit(set_name), protocol=pl.lit(protocol))


def _newest(written: pl.DataFrame, feeds: pl.DataFrame) -> pl.DataFrame:
    """Choose the posts whose text describes a feed: their ``place``, and the ``feed``'s number."""
    numbered = feeds.select("feed_id", "until").with_row_index("feed")
    known = written.join(numbered, "feed_id", maintain_order="left")
    known = known.filter(pl.col("time") <= pl.col("until"))
    return known.select("place", "feed").group_by("feed").tail(_TEXT_POSTS).sort("place")


def _chosen_texts(
    texts: Callable[[], Iterable[pl.Series]], chosen: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    start = 0
    for text in texts() if chosen.height else ():
        first, end = chosen["place"].search_sorted(pl.Series([start, start + len(text)]))
        rows = chosen.slice(first, end - first)
        yield rows.select("feed", text=text.gather(rows["place"] - start))
        start += len(text)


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
