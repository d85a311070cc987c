"""The visits that a crawl has under way, and those that have arrived and wait to be stored."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable

from nextpoll.crawling.visits import Visit
from nextpoll.webpages.urls import origin_of
from scrapers.fetching.settings import MEGABYTE

BATCH_SECONDS = 1
BATCH_BYTES = 16 * MEGABYTE
# A host is in the way when this many visits wait for it, and it has been of no use for so long.
CROWD, STALL_SECONDS = 16, 5


class Window:
    """Makes each visit in a task of its own, and hands them over in batches."""

    def __init__(self, make: Callable[[Visit], Awaitable[Visit]], batch_size: int) -> None:
        self._make, self._batch_size = make, batch_size
        self._tasks: set[asyncio.Task[Visit]] = set()
        self._arrived: list[Visit] = []
        self._arrived_bytes = 0
        self._error: BaseException | None = None
        self._wake = asyncio.Event()
        self._waiting: Counter[str] = Counter()
        self._useful_at: dict[str, float] = {}

    def launch(self, visits: Iterable[Visit]) -> list["asyncio.Task[Visit]"]:
        tasks = [asyncio.create_task(self._visit(visit)) for visit in visits]
        self._tasks.update(tasks)
        for task in tasks:
            task.add_done_callback(self._note)
        return tasks

    def stalled(self, delay: float) -> dict[str, int]:
        """Return the origins that are in the way, with the number of visits that wait for each."""
        since = time.monotonic() - STALL_SECONDS - delay
        crowded = {origin: count for origin, count in self._waiting.items() if count >= CROWD}
        return {origin: n for origin, n in crowded.items() if self._useful_at[origin] < since}

    async def batch(self) -> list[Visit]:
        """Return what has arrived once that is enough, or all, or a moment has passed."""
        if self._error and not self._arrived:
            raise self._error
        self._wake.clear()
        if not self._is_ready():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BATCH_SECONDS):
                    await self._wake.wait()
        return self.take_arrived()

    def take_arrived(self) -> list[Visit]:
        arrived, self._arrived, self._arrived_bytes = self._arrived, [], 0
        return arrived

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _visit(self, visit: Visit) -> Visit:
        origin = origin_of(visit.url)
        self._waiting[origin] += 1
        self._useful_at.setdefault(origin, time.monotonic())
        visit = await self._make(visit)
        self._waiting[origin] -= 1
        if not self._waiting[origin]:
            del self._waiting[origin], self._useful_at[origin]
        elif not visit.may_succeed_later:
            self._useful_at[origin] = time.monotonic()
        return visit

    def _note(self, task: "asyncio.Task[Visit]") -> None:
        self._tasks.remove(task)
        if task.cancelled():
            return
        if error := task.exception():
            self._error = self._error or error
            self.cancel()
        else:
            self._arrived.append(visit := task.result())
            self._arrived_bytes += len(visit.document.html) if visit.document else 0
        if self._is_ready():
            self._wake.set()

    def _is_ready(self) -> bool:
        is_full = len(self._arrived) >= self._batch_size or self._arrived_bytes > BATCH_BYTES
        return is_full or not self._tasks or self._error is not None
