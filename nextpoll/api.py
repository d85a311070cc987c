"""The functions behind the public API and ``nextpoll replay``."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, get_args

import numpy as np
import polars as pl

from nextpoll.arrays import Ints
from nextpoll.errors import NextpollError
from nextpoll.scheduling import replay as engine
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.pricing import priced_in_batches
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.bootstrap import intervals
from nextpoll.scheduling.forecast.tuning import tuned
from nextpoll.scheduling.histories import Histories, with_lag
from nextpoll.scheduling.metrics import per_feed, score, summarise
from nextpoll.scheduling.own import own_policy
from nextpoll.scheduling.policy import (
    DEFAULT_WINDOW,
    LONGEST_INTERVAL,
    Objective,
    Policy,
    checked_objective,
)
from nextpoll.scheduling.pricing import budget_per_feed, priced
from nextpoll.scheduling.registry import POLICIES, further_policies, policy_named
from nextpoll.scheduling.requests import log_of_polls, polls_in, request_frames
from nextpoll.scheduling.scheduler import Scheduler as Scheduler
from nextpoll.scheduling.wishes import Wish, checked_longest, checked_weight
from nextpoll.study.cohort import eligible_feeds

_FEED_COLUMNS = (
    *("posts", "lost_posts", "requests", "median_delay_seconds", "median_rpe"),
    *("mean_delay_seconds", "polls_per_day"),
)
_YEAR_2200 = 7_258_118_400
_ISO_FORMS = [
    *(f"%Y-%m-%dT{clock}{zone}" for clock in ("%H:%M:%S%.f", "%H:%M") for zone in ("%#z", "")),
    "%Y-%m-%d",
]


@dataclass(frozen=True, eq=False)
class ReplayResult:
    """The outcome of a replay: ``metrics`` for all eligible feeds, and a row each in ``feeds``.

    ``feeds`` has the columns ``feed_id``, ``posts``, ``lost_posts``, ``requests``,
    ``median_delay_seconds``, ``median_rpe``, ``mean_delay_seconds`` and ``polls_per_day``.

    Metrics:
        feeds, posts, lost_posts, requests: The counts after each feed's set-up poll.
        delay_ratio, mean_delay_seconds, polls_per_feed_day: The main results. Each has a 95%
            interval over feeds, in keys that end in ``_low`` and ``_high``.
        lost_share: The share of all posts that was lost.
        feed_delay_ratio: The delay ratio with each feed counted alike.
        slower_feeds_share: The share of feeds that wait longer than under the timer.
        freshness: The share of time in which a feed has no unseen post.
        age_seconds: The mean age of the oldest unseen post.
        MODE_delay_PART_seconds, MODE_rpe_PART: Quantiles of delay and of requests per post.
            ``MODE`` is ``feeds`` or ``elements``, and ``PART`` is ``q1``, ``median``, ``q3`` or
            ``p95``.
        price_seconds: The delay that one poll is worth, for a policy that has a price.
    """

    metrics: dict[str, float]
    feeds: pl.DataFrame
    _poll_times: Callable[[int], Ints] = field(repr=False)
    _log: Callable[[], Iterable[Any]] = field(repr=False)

    def polls(self) -> pl.DataFrame:
        """List every poll, as ``feed_id`` and ``polled_at``; a feed's first is its set-up poll."""
        return pl.concat(self.polls_by_feed())

    def polls_by_feed(self) -> Iterator[pl.DataFrame]:
        """Yield the polls one feed at a time, for when there are too many to hold."""
        for index, feed_id in enumerate(self.feeds["feed_id"]):
            times = pl.Series(self._poll_times(index) * 1000).cast(pl.Datetime("ms", "UTC"))
            yield pl.select(feed_id=pl.lit(feed_id), polled_at=times)

    def requests(self) -> pl.DataFrame:
        """List each feed in each request: ``request_id``, ``kind``, ``feed_id`` and ``sent_at``."""
        return pl.concat(self.requests_in_pieces())

    def requests_in_pieces(self) -> Iterator[pl.DataFrame]:
        """Yield the requests a piece at a time, for when there are too many to hold."""
        return request_frames(self._log(), self.feeds["feed_id"])


def policies() -> dict[str, str]:
    """Return every policy's name, with what it does."""
    return {name: policy.description for name, policy in (POLICIES | further_policies()).items()}


def replay(
    posts: Any,
    policy: str | Callable[..., Any],
    *,
    window: int = DEFAULT_WINDOW,
    budget: float | None = None,
    total_budget: float | None = None,
    train: Any = None,
    overflow: engine.Overflow = "none",
    weights: Mapping[str, float] | None = None,
    longest: timedelta | Mapping[str, timedelta] | None = None,
    lag: timedelta | Mapping[str, timedelta] | None = None,
    objective: Objective = "posts",
    batch: int | None = None,
    progress: Callable[[str], None] = lambda _message: None,
) -> ReplayResult:
    """Replay one policy over every eligible feed.

    Args:
        posts: A Polars or pandas DataFrame with ``feed_id`` and ``published_at``, which holds
            datetimes (UTC if they have no zone), ISO 8601 text or seconds since the epoch.
            It may have ``visible_at`` too: when each post could first be fetched.
        policy: A name from ``policies()``, one such as ``static-30m``, or a function of your own.
        window: The source's page size.
        budget: Polls per feed per day; 6 by default. A policy without a price ignores it.
        total_budget: Requests per day for all eligible feeds together, in place of ``budget``.
        train: Other posts. Everything fitted, the price included, then comes from them alone.
            Without them, the price is the one that spends the budget on ``posts``.
        overflow: What a poll that finds more than ``window`` posts costs: ``"none"``, further
            ``"pages"``, or the posts that it would ``"lose"``.
        weights: How much the delay of some feeds counts, for a policy that has a price.
            Other feeds have the weight 1.
        longest: The longest interval allowed, for all feeds or for some. By default it is 7 days.
        lag: How late the posts that have no ``visible_at`` show, for all feeds or for some.
        objective: Whether to minimise the mean delay over ``"posts"`` or over ``"feeds"``.
        batch: Of how many feeds one request can tell which have changed, for ``forecast``.
        progress: Is told how far training has come.
    """
    if overflow not in get_args(engine.Overflow):
        raise NextpollError(f"overflow is {overflow!r}. Choose 'none', 'pages' or 'lose'.")
    chosen = own_policy(policy) if callable(policy) else policy_named(str(policy))
    chosen = replace(chosen, window=window, objective=checked_objective(objective))
    feeds = eligible_feeds(_post_times(posts, lag))
    budget = budget_per_feed(budget, total_budget, len(feeds))
    is_alone = batch is None or batch == 1
    batched = None if is_alone else BatchedReplay(chosen, feeds, Batching(batch or 0), overflow)
    known = feeds if train is None else eligible_feeds(_post_times(train, lag), "the training data")
    if train is not None:
        chosen = tuned(chosen, known, budget, progress=progress)
    elif not chosen.priced:  # A priced policy ships with constants; the others have none.
        chosen = chosen.fitted(feeds.split()[0])

    asked: dict[str, Wish[Any]] = {
        "weights": Wish.of(weights, 1.0, checked_weight),
        "longest": Wish.of(longest, LONGEST_INTERVAL, checked_longest),
    }

    def wishes(histories: Histories) -> dict[str, Any]:
        return {name: np.array([own[i] for i in histories.feed_ids]) for name, own in asked.items()}

    if batched is None:
        chosen = priced(chosen, known, budget, overflow=overflow, **wishes(known))
        return _alone(chosen, feeds, overflow, wishes(feeds))
    batched = replace(batched, policy=chosen, histories=known, **wishes(known))
    batched = priced_in_batches(batched, budget)
    if train is not None:
        batched = replace(batched.with_course(), histories=feeds, budget=budget, **wishes(feeds))
    return _in_batches(batched)


def _alone(
    policy: Policy, feeds: Histories, overflow: engine.Overflow, wishes: dict[str, Any]
) -> ReplayResult:
    def poll_times(index: int) -> Ints:
        own = {name: each[index] for name, each in wishes.items()}
        return engine.poll_times(policy, feeds.take([index]), overflow=overflow, **own)

    def log() -> Iterator[Any]:
        page_size = policy.window if overflow == "pages" else None
        return (log_of_polls(i, poll_times(i), times, page_size) for i, times in enumerate(feeds))

    outcome = engine.replay(policy, feeds, overflow=overflow, **wishes)
    return ReplayResult(*_scored(policy, outcome), poll_times, log)


def _in_batches(batched: BatchedReplay) -> ReplayResult:
    polls = functools.cache(lambda: polls_in(batched.log(), batched.histories))
    return ReplayResult(
        *_scored(batched.policy, batched.outcome()), lambda i: polls()[i], batched.log
    )


def _scored(policy: Policy, outcome: engine.Replay) -> tuple[dict[str, float], pl.DataFrame]:
    scores = score(outcome)
    metrics = {**summarise(scores), **intervals(scores.feeds)}
    if policy.priced:
        metrics["price_seconds"] = policy.price
    return metrics, per_feed(scores.feeds).select("feed_id", *_FEED_COLUMNS)


def _by_id(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {} if values is None else {str(feed_id): value for feed_id, value in values.items()}


def _lag_seconds(lag: timedelta | Mapping[str, timedelta] | None) -> int | dict[str, int]:
    def seconds(own: Any) -> int:
        if not isinstance(own, timedelta):
            raise NextpollError(f"The lag {own!r} has no unit. Write it like timedelta(minutes=2).")
        if not 0 <= own.total_seconds() <= LONGEST_INTERVAL:
            raise NextpollError(f"A lag of {own} is impossible. Give one from 0 to 7 days.")
        return int(own.total_seconds())

    if lag is None or isinstance(lag, Mapping):
        return {feed_id: seconds(own) for feed_id, own in _by_id(lag).items()}
    return seconds(lag)


def _post_times(posts: Any, lag: timedelta | Mapping[str, timedelta] | None) -> pl.DataFrame:
    wanted = ["feed_id", "published_at"]
    if isinstance(posts, pl.LazyFrame):
        posts = posts.select(
            pl.selectors.by_name(*wanted, "visible_at", require_all=False)
        ).collect()
    if missing := [name for name in wanted if name not in getattr(posts, "columns", ())]:
        raise NextpollError(
            f"The posts have no column {missing[0]!r}. Pass a DataFrame with feed_id and "
            "published_at."
        )
    frame = posts[[*wanted, "visible_at"] if "visible_at" in posts.columns else wanted]
    if not isinstance(frame, pl.DataFrame):  # In pandas, one column may mix numbers and text.
        frame = pl.from_pandas(frame.astype({"feed_id": "string"}))
    feed_ids, times = frame["feed_id"].cast(pl.String), _seconds(frame["published_at"])
    bad = feed_ids.is_null() | ~times.is_between(0, _YEAR_2200).fill_null(False)
    columns = {"feed_id": feed_ids, "time": times}
    if "visible_at" in frame.columns:
        written = frame["visible_at"]
        columns["visible_at"] = _seconds(written)
        is_given = ~written.cast(pl.String).fill_null("").is_in(["", "NaN"])
        bad |= is_given & ~columns["visible_at"].is_between(0, _YEAR_2200).fill_null(False)
    if bad.any():
        row = int(bad.arg_true()[0])
        raise NextpollError(
            f"Row {row} of the posts, {frame.row(row)}, lacks a feed or a time from 1970 to 2200. "
            "Give datetimes, ISO 8601 text or seconds since the epoch, or drop the row."
        )
    return with_lag(pl.DataFrame(columns), _lag_seconds(lag))


def _seconds(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String).str.strip_chars().str.strip_suffix(" UTC")
        seconds = text.str.extract(r"^(\d{9,10})(?:\.\d*)?$").cast(pl.Int64)
        text = text.str.replace(" ", "T")
        for form in _ISO_FORMS:
            if seconds.has_nulls():
                times = text.str.to_datetime(form, time_zone="UTC", strict=False)
                seconds = seconds.fill_null(times.dt.epoch("s"))
        return seconds
    if column.dtype in (pl.Datetime, pl.Date):
        return column.dt.epoch("s")
    return column.cast(pl.Int64, strict=False)
