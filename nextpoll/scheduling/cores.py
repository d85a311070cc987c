"""Spreads work that releases the GIL over the cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SLICES_PER_CORE = 8  # Feeds differ in cost, so one slice each would leave a core idle.


def slices(count: int) -> list[slice]:
    """Pieces of ``range(count)`` that are enough to keep every core busy."""
    size = max(1, -(-count // (_SLICES_PER_CORE * _cores())))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) <= 1 or _cores() == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(_cores()) as pool:
        return list(pool.map(work, items))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
