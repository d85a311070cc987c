"""The post times of many feeds, laid out for compiled loops."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from nextpoll.arrays import Bools, Ints

WARM_UP_POSTS = 30
MIN_SCORED_POSTS = 20
BASE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Histories:
    """The rising times at which many feeds' posts can first be fetched.

    Feed ``i``'s start at ``times[offsets[i]]``. If any post states another time than that,
    ``stated`` runs parallel to ``times``.
    """

    feed_ids: tuple[str, ...]
    times: Ints
    offsets: Ints
    stated: Ints | None = None

    @classmethod
    def of(cls, feeds: Mapping[str, Sequence[int] | Ints]) -> "Histories":
        parts = [np.sort(np.asarray(times, dtype=np.int64)) for times in feeds.values()]
        times = np.concatenate([np.empty(0, np.int64), *parts])
        return cls(tuple(feeds), times, _offsets([len(part) for part in parts]))

    @classmethod
    def from_frame(cls, posts: pl.DataFrame) -> "Histories":
        """Collect ``feed_id``, ``time`` and any ``visible_at``, and sort the feeds by id."""
        time, visible = pl.col("time"), pl.coalesce("visible_at", "time")
        lists = {"times": time.sort()}
        if "visible_at" in posts.columns and posts.select((visible != time).any()).item():
            lists = {"times": visible.sort(), "stated": time.sort_by(visible, time)}
        return cls.from_lists(posts.group_by("feed_id").agg(**lists).sort("feed_id"))

    @classmethod
    def from_lists(cls, feeds: pl.DataFrame) -> "Histories":
        """Take one row per feed, with its ``feed_id``, its rising ``times`` and any ``stated``."""

        def flat(name: str) -> Ints:
            return feeds[name].explode().drop_nulls().to_numpy().astype(np.int64)

        offsets = _offsets(feeds["times"].list.len().to_numpy())
        stated = flat("stated") if "stated" in feeds.columns else None
        return cls(tuple(feeds["feed_id"]), flat("times"), offsets, stated)

    def lists(self) -> pl.DataFrame:
        columns = [pl.Series("feed_id", self.feed_ids, pl.String)]
        for name, values in (("times", self.times), ("stated", self.stated)):
            if values is not None:
                parts = [pl.Series(values[start:end]) for start, end in pairwise(self.offsets)]
                columns.append(pl.Series(name, parts, pl.List(pl.Int64)))
        return pl.DataFrame(columns)

    def __len__(self) -> int:
        return len(self.feed_ids)

    def __getitem__(self, index: int) -> Ints:
        return self.times[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Ints]:
        return (self[index] for index in range(len(self)))

    @property
    def post_counts(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, indices: Iterable[int]) -> "Histories":
        chosen = list(indices)
        spans = [np.arange(self.offsets[index], self.offsets[index + 1]) for index in chosen]
        rows = np.concatenate([np.empty(0, np.int64), *spans])
        return Histories(
            tuple(self.feed_ids[index] for index in chosen),
            self.times[rows],
            _offsets(self.post_counts[chosen]),
            None if self.stated is None else self.stated[rows],
        )

    def as_stated(self) -> "Histories":
        """Return the feeds as if each post showed at the time that it states."""
        if self.stated is None:
            return self
        parts = np.split(self.stated, self.offsets[1:-1])
        return Histories.of(dict(zip(self.feed_ids, parts, strict=False)))

    def only(self, feed_ids: Iterable[str]) -> "Histories":
        wanted = set(feed_ids)
        return self.take(i for i, feed_id in enumerate(self.feed_ids) if feed_id in wanted)

    def is_eligible(self) -> Bools:
        """Say which feeds have enough posts after the set-up poll to be scored."""
        enough = WARM_UP_POSTS + MIN_SCORED_POSTS
        return np.array(
            [len(t) >= enough and t[-MIN_SCORED_POSTS] > t[WARM_UP_POSTS - 1] for t in self], bool
        )

    def eligible(self) -> "Histories":
        return self.take(np.flatnonzero(self.is_eligible()))

    def sample(self, size: int, seed: int = 0) -> "Histories":
        """Return a random sample that is independent of the split with the same seed."""
        return self.only(shuffled(self.feed_ids, f"sample:{seed}")[:size])

    def split(self, seed: int = 0) -> tuple["Histories", "Histories"]:
        """Split the feeds into the base set, for fitting, and the holdout, for reporting."""
        ordered = shuffled(self.feed_ids, str(seed))
        cut = round(BASE_SHARE * len(ordered))
        return self.only(ordered[:cut]), self.only(ordered[cut:])


def with_lag(posts: pl.DataFrame, lag_seconds: int | Mapping[str, int]) -> pl.DataFrame:
    """Give the posts that have no ``visible_at`` one that lies their feed's lag after ``time``."""
    if not lag_seconds:
        return posts
    lag = pl.lit(lag_seconds) if isinstance(lag_seconds, int) else _per_feed(lag_seconds)
    own = ["visible_at"] if "visible_at" in posts.columns else []
    return posts.with_columns(visible_at=pl.coalesce(*own, pl.col("time") + lag))


def _per_feed(values: Mapping[str, int]) -> pl.Expr:
    return pl.col("feed_id").replace_strict(values, default=None, return_dtype=pl.Int64)


def shuffled(feed_ids: Iterable[str], seed: str) -> list[str]:
    # By hash, not by shuffle: the order must not depend on the order of the rows.
    return sorted(feed_ids, key=lambda id_: hashlib.sha256(f"{seed}:{id_}".encode()).hexdigest())


def _offsets(lengths: Sequence[int] | Ints) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])
