"""Tells a server that is down from an outage of our own network."""

from collections.abc import Iterable
from typing import NamedTuple

from nextpoll.times import DAY, MINUTE

# An answer that was under way when the network went down proves nothing.
_IN_FLIGHT_SECONDS = MINUTE
_LONG_GONE_SECONDS = 30 * DAY


class ServerRecord(NamedTuple):
    """When a feed of the server was last polled, and last polled with success."""

    server: str
    polled_at: int
    succeeded_at: int


class Reachability:
    """Judges from all of a dataset's servers whether a failure to reach one is that one's."""

    def __init__(self, records: Iterable[ServerRecord], now: int) -> None:
        recent = [each for each in records if each.succeeded_at > now - _LONG_GONE_SECONDS]
        # A few servers on the local network may answer while the rest of the world does not.
        self._most_fail = 2 * sum(r.polled_at > r.succeeded_at for r in recent) > len(recent)
        self._latest = sorted(recent, key=lambda each: each.succeeded_at)[-2:]

    def blames(self, server: str, last_tried_at: int) -> bool:
        """Returns true if other servers have answered since this one was last tried."""
        answers = (each.succeeded_at for each in self._latest if each.server != server)
        return not self._most_fail and max(answers, default=0) > last_tried_at + _IN_FLIGHT_SECONDS
