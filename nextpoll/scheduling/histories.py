"""The post times of many feeds, laid out for compiled loops."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextpoll.arrays import Bools, Ints

WARM_UP_POSTS = 30
MIN_SCORED_POSTS = 20
BASE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Histories:
    """The rising post times of many feeds. Feed ``i``'s start at ``times[offsets[i]]``."""

    feed_ids: tuple[str, ...]
    times: Ints
    offsets: Ints

    @classmethod
    def of(cls, feeds: Mapping[str, Sequence[int] | Ints]) -> "Histories":
        parts = [np.sort(np.asarray(times, dtype=np.int64)) for times in feeds.values()]
        times = np.concatenate([np.empty(0, np.int64), *parts])
        return cls(tuple(feeds), times, _offsets([len(part) for part in parts]))

    @classmethod
    def from_frame(cls, posts: pl.DataFrame) -> "Histories":
        """Collect the columns ``feed_id`` and ``time``, in any order, and sort the feeds by id."""
        feeds = posts.group_by("feed_id").agg(times=pl.col("time").sort())
        return cls.from_lists(feeds.sort("feed_id"))

    @classmethod
    def from_lists(cls, feeds: pl.DataFrame) -> "Histories":
        """Take one row per feed, with its ``feed_id`` and its rising ``times``."""
        lengths = feeds["times"].list.len().to_numpy()
        times = feeds["times"].explode().drop_nulls().to_numpy().astype(np.int64)
        return cls(tuple(feeds["feed_id"]), times, _offsets(lengths))

    def lists(self) -> pl.DataFrame:
        schema = {"feed_id": pl.String(), "times": pl.List(pl.Int64)}
        return pl.DataFrame([list(self.feed_ids), [pl.Series(t) for t in self]], schema)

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
        return Histories.of({self.feed_ids[index]: self[index] for index in indices})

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


def shuffled(feed_ids: Iterable[str], seed: str) -> list[str]:
    # By hash, not by shuffle: the order must not depend on the order of the rows.
    return sorted(feed_ids, key=lambda id_: hashlib.sha256(f"{seed}:{id_}".encode()).hexdigest())


def _offsets(lengths: Sequence[int] | Ints) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])
