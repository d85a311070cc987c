"""The server gate, which every request passes. It keeps the delay and the holds."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from nextpoll.holds import (
    CLOCK_SLACK_SECONDS,
    WHOLE_SERVER,
    Hold,
    Manners,
    Refusals,
    address_scope,
)
from nextpoll.statuses import asks_for_pause
from nextpoll.times import MINUTE, WEEK
from scrapers.fetching.errors import HeldError
from scrapers.fetching.headers import retry_after
from warehouse import servers
from warehouse.database import Connection
from warehouse.writer import Writer

UNDELAYED_REQUESTS_AT_ONCE = 8
_TIMEOUTS_BEFORE_REST = 5
_REST_SECONDS = 5 * MINUTE
_LONGEST_UNSTATED_PAUSE = 10 * MINUTE
_HOLDS_FRESH_SECONDS = 1


@dataclass(slots=True)
class _Line:
    """The requests of this process that are at one server, or waiting for it."""

    places: asyncio.Semaphore
    booking: asyncio.Lock = field(default_factory=asyncio.Lock)
    requests: int = 0
    sent_at: float = -math.inf


class Gate:
    """Lets requests through to each server, which is a host with its port.

    With a delay, a server gets one request at a time from this process, and all processes that
    share the warehouse take turns. They also share the holds. A slow or held server keeps only
    its own requests waiting.
    """

    def __init__(
        self,
        writer: Writer,
        delay: float,
        clock: Callable[[], float],
        own_delays: Mapping[str, float] | None = None,
    ) -> None:
        self._writer, self._delay, self.clock = writer, delay, clock
        self.at_once = 1 if delay else UNDELAYED_REQUESTS_AT_ONCE
        # Those that the user set for some hosts or servers, in place of the usual one.
        self._own_delays = own_delays or {}
        # Longer delays that servers ask for, such as a Crawl-delay. A bare host covers its ports.
        self.delays: dict[str, float] = {}
        self._lines: dict[str, _Line] = {}
        self._timeouts: dict[str, int] = {}
        self._refusals: dict[str, int] = {}
        self._holds: defaultdict[str, list[Hold]] = defaultdict(list)
        self._unsaved: list[Hold] = []
        self._holds_read_at = -math.inf
        self._syncing = asyncio.Lock()
        self._wanted_turns: dict[str, float] = {}
        self._next_booking: asyncio.Task[dict[str, float]] | None = None
        self._booking = asyncio.Lock()

    async def enter(self, server: str, url: str, manners: Manners) -> None:
        """Wait until the request may be sent, or raise ``HeldError``. ``leave`` must follow."""
        if (line := self._lines.get(server)) is None:
            line = self._lines[server] = _Line(asyncio.Semaphore(self.at_once))
        line.requests += 1
        has_place = False
        try:
            has_place = await line.places.acquire()
            await self._wait_out_holds(server, url, manners)
            if self.delay_at(server):
                async with line.booking:
                    await self._wait_for_turn(server, line)
                    # Another process may have been refused meanwhile.
                    while await self._wait_out_holds(server, url, manners):
                        await self._wait_for_turn(server, line)
        except BaseException:
            self.leave(server, has_place)
            raise

    def leave(self, server: str, has_place: bool = True) -> None:
        """Make room for the server's next request."""
        line = self._lines[server]
        if has_place:
            line.places.release()
        line.requests -= 1
        if not line.requests:
            del self._lines[server]

    def delay_at(self, server: str) -> float:
        host = server.rpartition(":")[0]
        asked = self.delays.get(server) or self.delays.get(host, 0)
        return max(self._own_delays.get(server, self._own_delays.get(host, self._delay)), asked)

    async def count_turn(self, server: str) -> None:
        """Take a turn without a request, for one that was sent before the delay was known."""
        if self.delay_at(server):
            await self._wait_for_turn(server, _Line(asyncio.Semaphore()))

    async def note_answer(
        self, server: str, url: str, status: int, headers: Mapping[str, str], manners: Manners
    ) -> None:
        """Hold the server, or the address, if the answer asks for a pause."""
        self._timeouts.pop(server, None)
        now = self.clock()
        until = retry_after(headers, now)
        if not asks_for_pause(status, until is not None) or manners.refusals is Refusals.QUOTA:
            self._refusals.pop(server, None)
            if server in self._holds:
                self._refusals[server] = 0
            return
        # A hold from an earlier run counts as the refusal before, unless an answer came between.
        before = self._refusals.get(server, bool(await self.hold_on(server, url, Manners())))
        # Requests that were under way together get one refusal between them.
        is_news = not await self.hold_on(server, "", Manners(refusals=Refusals.ADDRESS_FIRST))
        in_a_row = self._refusals[server] = max(self._refusals.get(server, before) + is_news, 1)
        if until is None:
            until = now + min(2 ** min(in_a_row - 1, 16), _LONGEST_UNSTATED_PAUSE)
        is_doubtful = manners.refusals is Refusals.ADDRESS_FIRST and is_news and in_a_row == 1
        scope = address_scope(url) if is_doubtful else WHOLE_SERVER
        until = math.ceil(min(until, now + WEEK))
        reason = "it asked us to wait" + (", at one of its feeds" if is_doubtful else "")
        await self.hold(Hold(server, until, reason, firm=True, scope=scope))

    async def note_timeout(self, server: str, manners: Manners) -> None:
        """Give a server a rest when it has let several requests in a row time out."""
        in_a_row = self._timeouts[server] = self._timeouts.get(server, 0) + 1
        if manners.rests and in_a_row >= _TIMEOUTS_BEFORE_REST + self.at_once - 1:
            await self.hold(Hold(server, int(self.clock()) + _REST_SECONDS, "it does not answer"))

    async def hold(self, hold: Hold) -> None:
        """Put a hold in force here at once, and then in the warehouse."""
        hold = replace(hold, set_at=int(self.clock()))
        self._holds[hold.server].append(hold)
        self._unsaved.append(hold)
        await self._writer.write(servers.save_hold, hold)
        async with self._syncing:  # A read under way may have missed it.
            self._unsaved.remove(hold)

    async def hold_on(self, server: str, url: str, manners: Manners) -> Hold | None:
        """Return the longest hold that binds a request for the URL now."""
        await self._read_holds()
        if not (holds := self._holds.get(server)):
            return None
        now = self.clock()
        binding = [hold for hold in holds if hold.held_until > now and manners.obeys(hold, url)]
        return max(binding, key=lambda hold: hold.held_until, default=None)

    async def held_servers(self, manners: Manners) -> list[str]:
        """Return the servers at which every address is held for such a caller."""
        await self._read_holds()
        return [server for server in list(self._holds) if await self.hold_on(server, "", manners)]

    async def _wait_out_holds(self, server: str, url: str, manners: Manners) -> bool:
        """Return whether there was a hold to wait for."""
        waited = False
        while hold := await self.hold_on(server, url, manners):
            seconds = hold.held_until - self.clock()
            if seconds > manners.patience_seconds:
                raise HeldError(hold)
            await asyncio.sleep(min(seconds, _HOLDS_FRESH_SECONDS))
            waited = True
        return waited

    async def _read_holds(self) -> None:
        if time.monotonic() - self._holds_read_at < _HOLDS_FRESH_SECONDS:
            return
        async with self._syncing:
            if time.monotonic() - self._holds_read_at < _HOLDS_FRESH_SECONDS:
                return
            now = int(self.clock())
            stored = await self._writer.read(servers.holds_at, now)
            if any(hold.set_at > now + CLOCK_SLACK_SECONDS for hold in stored):
                stored = await self._writer.write(servers.rebase_holds, now)
            self._holds = _by_server([*stored, *self._unsaved])
            self._holds_read_at = time.monotonic()

    async def _wait_for_turn(self, server: str, line: _Line) -> None:
        delay = self._wanted_turns[server] = self.delay_at(server)
        if self._next_booking is None:
            self._next_booking = asyncio.create_task(self._book_turns())
        turn_at = (await asyncio.shield(self._next_booking))[server]
        # A request that left after its turn must not be followed too closely by the next.
        await asyncio.sleep(max(turn_at, line.sent_at + delay) - time.monotonic())
        line.sent_at = time.monotonic()

    async def _book_turns(self) -> dict[str, float]:
        """Book the turns of all servers that wait in one transaction, by the monotonic clock."""
        async with self._booking:
            wanted, self._wanted_turns, self._next_booking = self._wanted_turns, {}, None

            def book(connection: Connection) -> dict[str, float]:
                now, monotonic = time.time(), time.monotonic()
                turns = servers.take_turns(connection, wanted, now)
                return {server: monotonic + turn - now for server, turn in turns.items()}

            return await self._writer.write(book)


def _by_server(holds: Iterable[Hold]) -> defaultdict[str, list[Hold]]:
    found = defaultdict(list)
    for hold in holds:
        found[hold.server].append(hold)
    return found
