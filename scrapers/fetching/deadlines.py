"""Time-outs that count only the time in which this process could have read an answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

_TICK_SECONDS = 0.05


class Deadlines:
    """Counts in ticks of the event loop, and a tick that comes late still counts as one.

    So a busy machine, a long parse or a suspended laptop is not blamed on the servers.
    """

    def __init__(self) -> None:
        self._ticks = 0
        self._running: dict[asyncio.Timeout, float] = {}
        self._is_ticking = False

    @contextlib.asynccontextmanager
    async def after(self, seconds: float) -> AsyncIterator[None]:
        """Works like ``asyncio.timeout``."""
        async with asyncio.timeout(None) as timeout:
            self._running[timeout] = self._ticks + seconds / _TICK_SECONDS
            if not self._is_ticking:
                self._wind()
            try:
                yield
            finally:
                self._running.pop(timeout, None)

    def _tick(self) -> None:
        self._ticks += 1
        for timeout in [each for each, end in self._running.items() if end < self._ticks]:
            del self._running[timeout]
            timeout.reschedule(0)
        self._wind()

    def _wind(self) -> None:
        self._is_ticking = bool(self._running)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
