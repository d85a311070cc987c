"""A queue per server, so that a slow one holds up only its own feeds."""

import asyncio

from nextpoll.times import MINUTE, WEEK
from scrapers.fetching.errors import Failure, FetchError
from scrapers.platforms.adapter import ThrottledError
from warehouse.polling.schedules import Hold

_QUEUED_SECONDS = 20
_LONGEST_QUEUE = 128
_UNDELAYED_CONCURRENCY = 8
_TIMEOUTS_BEFORE_REST = 5
_REST_SECONDS = 5 * MINUTE


class ServerQueue:
    def __init__(self, delay: float) -> None:
        concurrency = 1 if delay else _UNDELAYED_CONCURRENCY
        self.turn = asyncio.Semaphore(concurrency)
        self.queued = 0
        self._patience = _TIMEOUTS_BEFORE_REST + concurrency - 1
        self._timeouts = self._throttles = 0

    def hear(self, result: object, now: int) -> Hold | None:
        """Whether the server is to be left alone, after this result of a request."""
        timed_out = isinstance(result, FetchError) and result.failure is Failure.TIMEOUT
        self._timeouts = self._timeouts + 1 if timed_out else 0
        self._throttles = self._throttles + 1 if isinstance(result, ThrottledError) else 0
        # One refusal may be about one feed; a second in a row is about us.
        if isinstance(result, ThrottledError) and self._throttles > 1:
            return Hold(int(min(result.until + 1, now + WEEK)), "it asked us to wait", firm=True)
        if self._timeouts >= self._patience:
            return Hold(now + _REST_SECONDS, "it does not answer")
        return None


def queue_length(delay: float) -> int:
    """How many of a server's feeds to hold at once; others can take the rest."""
    return min(max(int(_QUEUED_SECONDS / delay), 2), _LONGEST_QUEUE) if delay else _LONGEST_QUEUE
