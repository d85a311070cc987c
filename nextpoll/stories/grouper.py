"""Runs a method over a stream, batch by batch, and saves and restores its pool."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextpoll.arrays import Ints
from nextpoll.settings import GroupingSettings
from nextpoll.stories import adaptive, published, semantic
from nextpoll.stories.pool import BUCKETS, DTYPES, Pool, Records
from nextpoll.stories.steps import SPARE_ENTRIES, Bounds, new_batch
from nextpoll.stories.terms import PostTerms

# Raise it when checkpoints or terms change their meaning: stored trees are then made again.
FORMAT = 1

_REACH = {"adaptive": 32, "semantic": 32, "published": 128}
_ENTRIES_PER_STORY = 64
_USES = 1 << 19
_POSTS = 1 << 16


class Grouper:
    """Groups a stream of posts. The result depends on their order, not on where batches end."""

    def __init__(
        self, settings: GroupingSettings, checkpoint: bytes | None = None, width: int = 0
    ) -> None:
        """``width`` is the length of the semantic method's embeddings."""
        self._bounds = Bounds(
            0 if settings.mode == "full" else settings.pool_size + 1,
            settings.bundle_limit if settings.mode == "bundle-limit" else 0,
        )
        self._settings = settings
        self.pool = self._empty_pool() if checkpoint is None else _restored(checkpoint)
        slots = len(self.pool.stories) if width else 0
        self._sums = np.zeros((slots, width + semantic.EXTRA_COLUMNS), np.float32)

    @property
    def position(self) -> int:
        """The position of the latest post."""
        return int(self.pool.clock[0]["post"])

    @property
    def follows_references(self) -> bool:
        """Say whether a stated parent decides. In the published method it only adds to a score."""
        return self._settings.method != "published"

    def add(
        self, times: Sequence[int], terms: PostTerms, vectors: NDArray[np.int8] | None = None
    ) -> Ints:
        """Take the next posts, and return the rows that they add to the log of ``Event``s."""
        if not self._bounds.stories:
            self._make_room(len(times), len(terms.values) + len(times))
        batch = new_batch(self.pool, np.array(times, np.int64), terms)
        if self._settings.method == "published":
            rules = published.rules(self._settings.published)
            published.group(self.pool, batch, self._bounds, rules)
        else:
            rows = self._sums[:0] if vectors is None else semantic.rows_of(vectors)
            meanings = semantic.Meanings(rows, self._sums)
            adaptive.group(self.pool, batch, self._bounds, self._settings.strictness, meanings)
        logged = int(self.pool.clock[0]["events"])
        self.pool.clock[0]["events"] = 0
        return batch.events[:logged]

    def last_times(self) -> dict[int, int]:
        """Give the time of the last post of each story in the pool, by the story's root."""
        live = self.pool.stories[self.pool.stories["size"] > 0]
        return dict(zip(live["root"].tolist(), live["last_at"].tolist(), strict=True))

    def checkpoint(self) -> bytes:
        """Pack the pool as its arrays' lengths, their compressed sizes, and then their bytes."""
        quick = pa.Codec("zstd", compression_level=-5)
        packed = [quick.compress(array.view(np.uint8), asbytes=True) for array in self.pool]
        head = np.array([*map(len, self.pool), *map(len, packed)], "<i8")
        return b"".join([head.tobytes(), *packed])

    def sums(self) -> dict[int, bytes]:
        """Give what the semantic method knows of each story in the pool, by the story's root."""
        return {root: self._sums[slot].tobytes() for slot, root in self._roots()}

    def restore_sums(
        self, sums: Mapping[int, bytes], sample: Callable[[int], NDArray[np.int8]]
    ) -> None:
        """Take ``sums`` back, and estimate a missing one from a ``sample`` of its story."""
        for slot, root in self._roots():
            if root in sums:
                self._sums[slot] = np.frombuffer(sums[root], np.float32)
            else:
                row = semantic.rows_of(sample(root)).sum(axis=0)
                row[semantic.SQUARE] = np.square(row[: semantic.SQUARE]).sum()
                # What kind of posts they were is lost with the sum, so it is taken as half each.
                row[semantic.SOCIAL] = self.pool.stories[slot]["size"] / 2
                self._sums[slot] = row

    def _roots(self) -> list[tuple[int, int]]:
        slots = np.flatnonzero(self.pool.stories["size"][: len(self._sums)])
        return list(zip(slots.tolist(), self.pool.stories["root"][slots].tolist(), strict=True))

    def _empty_pool(self) -> Pool:
        stories = self._bounds.stories + 1
        entries = stories * _ENTRIES_PER_STORY + 4 * SPARE_ENTRIES
        pool = Pool(*map(np.zeros, (1, stories, entries, BUCKETS, _USES, _POSTS), DTYPES))
        pool.clock["reach"] = _REACH[self._settings.method]
        return pool

    def _make_room(self, posts: int, terms: int) -> None:
        """Grow the arrays before they fill or wrap, since Full mode evicts nothing."""
        pool, clock = self.pool, self.pool.clock[0]
        self.pool = pool._replace(
            stories=_at_least(pool.stories, clock["stories"] + posts),
            entries=_at_least(pool.entries, clock["entries"] + terms + SPARE_ENTRIES),
            uses=_at_least(pool.uses, clock["use"] + terms),
            posts=_at_least(pool.posts, clock["post"] + posts),
        )
        if len(self._sums):
            self._sums = _at_least(self._sums, clock["stories"] + posts)


def _at_least(array: Records, last_index: int) -> Records:
    if last_index < len(array):
        return array
    grown = np.zeros((last_index * 5 // 4 + 1, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _restored(checkpoint: bytes) -> Pool:
    head = np.frombuffer(checkpoint, "<i8", 2 * len(DTYPES))
    arrays, start = [], head.nbytes
    for dtype, length, size in zip(DTYPES, *head.reshape(2, -1).tolist(), strict=True):
        packed = memoryview(checkpoint)[start : start + size]
        arrays.append(np.frombuffer(pa.decompress(packed, length * dtype.itemsize, "zstd"), dtype))
        start += size
    return Pool(*arrays)
