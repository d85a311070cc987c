"""What a replay cost and how late it was: per feed, in sum, and as a quality among rivals."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextpoll.arrays import Bools, Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.cores import on_all_cores, slices
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.policy import LOSS_SECONDS, Objective
from nextpoll.scheduling.replay import UNSCORED, Counts, Replay
from nextpoll.times import DAY

Protocol = Literal["published", "forward"]
PROTOCOLS: tuple[Protocol, ...] = ("published", "forward")

# The figure of ``totals`` that each objective makes small.
RATIOS: dict[Objective, str] = {"posts": "delay_ratio", "feeds": "feed_delay_ratio"}

_SUMS = (
    "posts",
    "lost_posts",
    "finding_polls",
    "requests",
    "watched_seconds",
    "total_delay_seconds",
    "stale_seconds",
    "age_integral",
)
_POSTS, _LOST, _FINDING, _REQUESTS, _WATCHED, _DELAY, _STALE, _AGE = range(len(_SUMS))
_SCORED = pl.col("posts") + pl.col("lost_posts")
_MEAN_DELAY = pl.col("total_delay_seconds") / _SCORED


@dataclass(frozen=True, eq=False)
class Scores:
    """One row per feed, with the delay of every scored post and the RPE of every finding poll."""

    feeds: pl.DataFrame
    delay_seconds: Counts
    rpe: Floats

    @classmethod
    def joined(cls, parts: "list[Scores]") -> "Scores":
        return cls(
            pl.concat(part.feeds for part in parts),
            np.concatenate([part.delay_seconds for part in parts]),
            np.concatenate([part.rpe for part in parts]),
        )


def known_before_scoring(histories: Histories, protocol: Protocol) -> Ints:
    """Count, for each feed, the posts that the protocol's features may use."""
    counts = histories.post_counts
    return counts if protocol == "published" else np.maximum(WARM_UP_POSTS, counts // 2)


def feed_sums(outcome: Replay) -> pl.DataFrame:
    """Return the columns of ``score(outcome).feeds`` that ``totals`` needs, without a sort."""
    return _sums_frame(outcome, _collect_all(outcome, "published")[0])


def score(outcome: Replay, protocol: Protocol = "published") -> Scores:
    """Score a replay. The forward protocol takes only the later posts, and their polls."""
    sums, delays, rpe = _collect_all(outcome, protocol)
    offsets = outcome.histories.offsets
    both: list[tuple[NDArray[Any], Floats]] = [
        (delays, sums[_POSTS] + sums[_LOST]),
        (rpe, sums[_FINDING]),
    ]
    (delays, median_delay), (rpe, median_rpe) = on_all_cores(
        lambda pair: _sorted_by_feed(pair[0], offsets, pair[1]), both
    )
    feeds = _sums_frame(outcome, sums).hstack(
        [pl.Series("median_delay_seconds", median_delay), pl.Series("median_rpe", median_rpe)]
    )
    return Scores(feeds, delays, rpe)


def totals(feeds: pl.DataFrame) -> dict[str, float]:
    """Return the figures that follow from sums over feeds, the delay ratio among them."""
    total = {name: float(feeds[name].to_numpy().sum()) for name in _SUMS}
    scored, watched = total["posts"] + total["lost_posts"], total["watched_seconds"]
    mean_delay, timer = total["total_delay_seconds"] / scored, watched / total["requests"] / 2
    by_feed = feeds.select(_MEAN_DELAY).to_series().to_numpy()
    return {
        "feeds": len(feeds),
        **{name: int(total[name]) for name in ("posts", "lost_posts", "requests")},
        "polls_per_feed_day": total["requests"] / watched * DAY,
        "mean_delay_seconds": mean_delay,
        "delay_ratio": mean_delay / timer,
        "lost_share": total["lost_posts"] / scored,
        "feed_delay_ratio": float(by_feed.mean() / timer),
        "slower_feeds_share": float((by_feed > timer).mean()),
        "freshness": 1 - total["stale_seconds"] / watched,
        "age_seconds": total["age_integral"] / watched,
    }


def per_feed(feeds: pl.DataFrame) -> pl.DataFrame:
    """Add each feed's mean delay, and its posts and polls per day, to its sums."""
    days = pl.col("watched_seconds") / DAY
    return feeds.with_columns(
        mean_delay_seconds=_MEAN_DELAY,
        posts_per_day=_SCORED / days,
        polls_per_day=pl.col("requests") / days,
    )


def summarise(scores: Scores) -> dict[str, float]:
    """Return ``totals``, and the quartiles of delay and RPE in the modes Feeds and Elements."""
    summary = totals(scores.feeds)
    samples = {
        "feeds_delay_{}_seconds": scores.feeds["median_delay_seconds"].to_numpy(),
        "feeds_rpe_{}": scores.feeds["median_rpe"].to_numpy(),
        "elements_delay_{}_seconds": scores.delay_seconds,
        "elements_rpe_{}": scores.rpe,
    }
    # With SIMD, a sort is faster than the partitions of np.quantile.
    for name, ordered in zip(samples, on_all_cores(np.sort, [*samples.values()]), strict=True):
        for label, share in (("q1", 0.25), ("median", 0.5), ("q3", 0.75), ("p95", 0.95)):
            summary[name.format(label)] = _quantile(ordered, share)
    return summary


def quality(delay: Floats, rpe: Floats) -> Floats:
    """Return each rival's quality, along the last axis; the best has 1."""
    raw = np.sqrt(delay.min(-1, keepdims=True) / delay * (rpe.min(-1, keepdims=True) / rpe))
    return np.asarray(raw / raw.max(-1, keepdims=True))


def with_qualities(summaries: pl.DataFrame) -> pl.DataFrame:
    """Adds the quality in either mode to the summaries of a set of rivals."""
    return summaries.with_columns(
        pl.Series(
            f"{mode}_quality",
            quality(
                summaries[f"{mode}_delay_median_seconds"].to_numpy(),
                summaries[f"{mode}_rpe_median"].to_numpy(),
            ),
        )
        for mode in ("feeds", "elements")
    )


def _quantile(ordered: NDArray[Any], share: float) -> float:
    position = share * (len(ordered) - 1)
    low, high = float(ordered[int(position)]), float(ordered[int(np.ceil(position))])
    return low + (high - low) * (position % 1)


def _sums_frame(outcome: Replay, sums: Floats) -> pl.DataFrame:
    columns = {name: sums[row].astype(np.int64) for row, name in enumerate(_SUMS[:_AGE])}
    feed_ids = pl.Series(outcome.histories.feed_ids, dtype=pl.String)
    return pl.DataFrame({"feed_id": feed_ids, **columns, "age_integral": sums[_AGE]})


def _collect_all(outcome: Replay, protocol: Protocol) -> tuple[Floats, Counts, Floats]:
    histories = outcome.histories
    firsts = histories.offsets[:-1].copy()
    if protocol == "forward":
        firsts += known_before_scoring(histories, protocol)
    sums = np.zeros((len(_SUMS), len(histories)))
    delays, rpe = np.empty_like(outcome.delay_seconds), np.empty(len(histories.times))
    given = (
        histories.times,
        histories.offsets,
        firsts,
        outcome.delay_seconds,
        outcome.requests,
        outcome.lost,
    )
    on_all_cores(
        lambda part: _collect(part.start, part.stop, *given, sums, delays, rpe), slices(len(firsts))
    )
    return sums, delays, rpe


def _sorted_by_feed(values: NDArray[Any], offsets: Ints, counts: Floats) -> tuple[Any, Floats]:
    """Drop the unused room after each feed's values, and take each feed's median."""
    lengths = counts.astype(np.int64)
    starts = offsets[:-1]
    parts = [values[i:j] for i, j in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
    for part in parts:
        part.sort()
    medians = np.full(len(lengths), np.nan)
    first, length = starts[lengths > 0], lengths[lengths > 0]
    medians[lengths > 0] = (values[first + (length - 1) // 2] + values[first + length // 2]) / 2
    return np.concatenate([values[:0], *parts]), medians


@compiled_in_place
def _collect(
    first_feed: int,
    end_feed: int,
    times: Ints,
    offsets: Ints,
    firsts: Ints,
    delay_seconds: Counts,
    requests: Counts,
    is_lost: Bools,
    sums: Floats,
    delays: Counts,
    rpe: Floats,
) -> None:
    """Walk the finding polls. Each feed's delays and RPEs go to the start of its own stretch."""
    for feed in range(first_feed, end_feed):
        start, end, first = offsets[feed], offsets[feed + 1], firsts[feed]
        index = start
        while index < end and delay_seconds[index] == UNSCORED:
            index += 1
        previous_poll = times[index - 1] + 1
        posts = lost = finding = spent = watched = delay = stale = 0
        age = 0.0
        while index < end:
            oldest, kept = index, 0
            while index == oldest or (index < end and requests[index] == 0):
                kept += not is_lost[index]
                if index >= first:
                    charged = delay_seconds[index] + is_lost[index] * LOSS_SECONDS
                    delays[start + posts + lost] = charged
                    delay += charged
                    lost += is_lost[index]
                    posts += not is_lost[index]
                index += 1
            wait = delay_seconds[oldest]
            if index > first:
                rpe[start + finding] = requests[oldest] / kept
                finding += 1
                spent += requests[oldest]
                watched += times[oldest] + wait - previous_poll
                stale += wait
                age += 0.5 * wait * wait
            previous_poll = times[oldest] + wait
        sums[_POSTS, feed], sums[_LOST, feed], sums[_FINDING, feed] = posts, lost, finding
        sums[_REQUESTS, feed], sums[_WATCHED, feed], sums[_DELAY, feed] = spent, watched, delay
        sums[_STALE, feed], sums[_AGE, feed] = stale, age
