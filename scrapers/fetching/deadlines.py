"""Time-outs that count only the time in which this process could have read an answer."""

import asyncio
import contextlib
from collections.abc import Iterator

_TICK_SECONDS = 0.05


class Deadlines:
    """Counts in ticks of the event loop, and a tick that comes late still counts as one.

    So a busy machine, a long parse or a suspended laptop is not blamed on the servers.
    """

    def __init__(self) -> None:
        self._ticks = 0
        self._running: dict[asyncio.Task[object], float] = {}
        self._is_ticking = False

    @contextlib.contextmanager
    def after(self, seconds: float) -> Iterator[None]:
        """Work like ``asyncio.timeout``, but a task can have only one deadline at a time."""
        task = asyncio.current_task()
        assert task and task not in self._running
        cancelled_before = task.cancelling()
        self._running[task] = self._ticks + seconds / _TICK_SECONDS
        if not self._is_ticking:
            self._wind()
        try:
            yield
        except asyncio.CancelledError:
            if task not in self._running and task.uncancel() <= cancelled_before:
                raise TimeoutError from None
            raise
        finally:
            self._running.pop(task, None)

    def _tick(self) -> None:
        self._ticks += 1
        for task in [each for each, end in self._running.items() if end < self._ticks]:
            del self._running[task]
            task.cancel()
        self._wind()

    def _wind(self) -> None:
        self._is_ticking = bool(self._running)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
