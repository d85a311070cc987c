"""Finds near-duplicates with a fixed amount of work per page: MinHash, in bands."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

SIMILARITY = 0.95
# Two sets that are just similar enough share no band once in 10,000 times.
_BANDS, _ROWS = 12, 12
# Pages of one template fill the same buckets. Without a bound, each would meet all the others.
_BUCKET_SIZE = 8
_MULTIPLIERS, _OFFSETS = np.random.default_rng(0).integers(
    2**64, size=(2, _BANDS * _ROWS, 1), dtype=np.uint64
)


class NearDuplicates:
    def __init__(self) -> None:
        self._sets: dict[str, NDArray[np.uint32]] = {}
        self._buckets: dict[int, deque[str]] = {}

    def original_of(self, url: str, items: Iterable[str]) -> str | None:
        """Find an earlier page with a Jaccard similarity above 0.95, or else note this one."""
        hashes = np.unique(np.array([xxh32_intdigest(item.encode()) for item in items], np.uint32))
        if not len(hashes):
            return None
        signature = (_MULTIPLIERS * hashes + _OFFSETS).min(axis=1)
        bands: list[int] = signature.reshape(_BANDS, _ROWS).sum(axis=1).tolist()
        for earlier in dict.fromkeys(url for band in bands for url in self._buckets.get(band, ())):
            other = self._sets[earlier]
            shared = len(np.intersect1d(hashes, other, assume_unique=True))
            if shared > SIMILARITY * (len(hashes) + len(other) - shared):
                return earlier
        self._sets[url] = hashes
        for band in bands:
            self._buckets.setdefault(band, deque(maxlen=_BUCKET_SIZE)).append(url)
        return None
