"""Works off the queue: many servers at once, one request at a time to each."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nextpoll.crawling.visits import may_pass
from nextpoll.plurals import counted
from nextpoll.quotas import dollars, microdollars
from nextpoll.times import MINUTE, duration, iso
from scrapers.collection.raw import without_secrets
from scrapers.collection.recording import record_feed_page, record_hits
from scrapers.collection.settings import QueueArguments, Retention
from scrapers.collection.walks import MAX_RESTARTS, ListingWalk
from scrapers.fetching.errors import FetchError
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import (
    Adapter,
    Call,
    CallError,
    CredentialError,
    Kind,
    Page,
    StaleCursorError,
    TemporaryError,
    ThrottledError,
)
from scrapers.platforms.ledger import Ledger, Ticket, Wait
from scrapers.platforms.registry import Adapters
from scrapers.platforms.transport import send
from warehouse.collection import tasks
from warehouse.collection.histories import feed_id_at, paused_until
from warehouse.collection.raw_responses import RawResponse, keep_response
from warehouse.collection.tasks import State, Task, TaskLane
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.holders import is_dead, this_process
from warehouse.hosts import hosts_allowed
from warehouse.polling.schedules import Hold, hold_servers

SERVERS_AT_ONCE = 32
LEASE_SECONDS = 5 * MINUTE
# The waits after the first, second... failure in a row. After the last, the task has failed.
RETRY_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 8)
# A task that failed this long before its lane ran empty gets one more round: outages pass.
SECOND_CHANCE_SECONDS = 10 * MINUTE
# A server that has not answered once in so many requests is left for a later run.
MAX_UNANSWERED = 16
# What is waited for even with --no-wait, and of a web server.
PATIENCE_SECONDS = 2 * MINUTE

_LOOK_AGAIN_SECONDS = 0.5
_SAID_WAIT_SECONDS = 10
_MAX_WARNINGS = 50


class _LeaveError(Exception):
    """Nothing more can be done on this lane in this run. Its tasks keep."""


@dataclass
class _Server:
    lane: TaskLane
    adapter: Adapter
    # Until when each kind of call is out of quota.
    paused: dict[str, float] = field(default_factory=dict)
    requests: int = 0
    has_answered: bool = False
    had_second_chance: bool = False


class QueueSpider(Spider[QueueArguments]):
    name = "queue"
    arguments_model = QueueArguments

    def clock(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run(self) -> Mapping[str, Any]:
        self._database, self._holder = self.workspace.database, this_process()
        self._ledger = Ledger(self.workspace)
        self._keeps_raw = self.workspace.settings("retention", Retention).raw_days > 0
        self._slots = asyncio.Semaphore(SERVERS_AT_ONCE)
        self._totals = Counter(requests=0, pages=0, finished=0, failed=0, microdollars=0)
        self._mistakes: dict[str, None] = {}
        self._warnings: set[str] = set()
        adapters, arguments = Adapters(self.workspace), self.arguments
        with self._database.read() as connection:
            self.guard.allow(hosts_allowed(connection, arguments.dataset))
            lanes = tasks.open_lanes(connection, arguments.dataset, arguments.job)
        async with asyncio.TaskGroup() as group:
            for lane in lanes:
                if arguments.lane in (None, lane):
                    adapter = adapters.get(lane.platform, lane.server)
                    group.create_task(self._serve(_Server(lane, adapter)))
        return {**self._totals, "mistakes": list(self._mistakes)}

    async def _serve(self, server: _Server) -> None:
        try:
            while True:
                async with self._slots:
                    worked = await self._work_once(server)
                if not worked and not await self._idle(server):
                    return
        except CredentialError as error:
            self._mistakes[str(error)] = None
        except _LeaveError as error:
            self._warn_once(f"{error} The rest is kept for the next run.")
        finally:
            with self._database.write() as connection:
                tasks.release(connection, server.lane, self._holder)

    async def _idle(self, server: _Server) -> bool:
        """Wait until there may be work again. False once the lane is empty."""
        lane, now = server.lane, self.clock()
        with self._database.write() as connection:
            others = tasks.holders(connection, lane)
            for holder in filter(is_dead, others):
                tasks.release(connection, lane, holder)
            due, held_until = (
                tasks.next_due(connection, lane),
                paused_until(connection, lane.server),
            )
            if not due and not server.had_second_chance:
                server.had_second_chance = True
                return tasks.revive(connection, lane, now - SECOND_CHANCE_SECONDS) > 0
        if not due:
            return False
        until = min(max(due_at, server.paused.get(kind, 0)) for kind, due_at in due.items())
        if others:  # They may finish or die at any time.
            until = min(until, now + _LOOK_AGAIN_SECONDS)
        until = max(until, held_until)
        if until - now > _SAID_WAIT_SECONDS:
            news = f"{lane.server} takes no more requests until {iso(until)}."
            waits = self.arguments.wait and server.adapter.has_profiles
            if not waits and until - now > PATIENCE_SECONDS:
                raise _LeaveError(news)
            self.say(f"{news} Waiting {duration(until - now)}.")
        await self.sleep(until - now)
        return True

    async def _work_once(self, server: _Server) -> bool:
        """Make one call of the first task that is due. False if there is none."""
        now = self.clock()
        paused = [kind for kind, until in server.paused.items() if until > now]
        with self._database.write() as connection:
            if paused_until(connection, server.lane.server) > now:
                return False
            task = tasks.claim(connection, server.lane, self._holder, now, LEASE_SECONDS, paused)
        if task is None:
            return False
        walk = ListingWalk.from_json(task.walk)
        request = server.adapter.request(walk.call)
        ticket = self._reserve(server, walk.call)
        if isinstance(ticket, Wait):
            server.paused[walk.call.kind] = ticket.until
            with self._database.write() as connection:
                tasks.hand_back(connection, task, self._holder)
            return True

        raw, reserved = None, ticket.microdollars
        outcome: Page | CallError | FetchError
        try:
            response = await send(self, request, self.clock)
            # A wrong base URL answers too, and would be asked for every keyword.
            server.has_answered |= walk.call.kind is not Kind.SEARCH or may_pass(response.status)
            raw = without_secrets(server.lane, task.feed_key, walk.call, request, response)
            outcome = self._ledger.parse(ticket, response)
        except (CallError, FetchError) as error:
            outcome = error
        server.has_answered |= isinstance(outcome, Page | ThrottledError)
        self._totals["microdollars"] += ticket.microdollars - reserved
        self._record(server, task, walk, outcome, raw)
        if not server.has_answered and server.requests >= MAX_UNANSWERED:
            why = str(outcome).rstrip(".")
            raise _LeaveError(f"{server.lane.server} does not answer as it should: {why}.")
        requests, finished = self._totals["requests"], self._totals["finished"]
        self.progress(f"{counted(requests, 'request')} sent, {counted(finished, 'task')} finished.")
        return True

    def _reserve(self, server: _Server, call: Call) -> Ticket | Wait:
        totals, price = self._totals, server.adapter.most_microdollars(call)
        most_requests, most_dollars = self.arguments.max_requests, self.arguments.max_dollars
        if most_requests is not None and totals["requests"] >= most_requests:
            raise _LeaveError(f"Stopped at this run's cap of {counted(most_requests, 'request')}.")
        if most_dollars is not None and totals["microdollars"] + price > microdollars(most_dollars):
            raise _LeaveError(
                f"Stopped, as the next request could cost ${dollars(price):.2f} "
                f"and pass this run's cap of ${most_dollars:.2f}."
            )
        ticket = self._ledger.reserve(server.adapter, call, self.clock())
        if isinstance(ticket, Ticket):
            totals.update(requests=1, microdollars=price)
            server.requests += 1
        elif ticket.capped:
            until = "" if math.isinf(ticket.until) else f" until {iso(ticket.until)}"
            raise _LeaveError(f"Stopped{until}: {ticket.reason}.")
        return ticket

    def _record(
        self,
        server: _Server,
        task: Task,
        walk: ListingWalk,
        outcome: Page | CallError | FetchError,
        raw: RawResponse | None,
    ) -> None:
        with self._database.write() as connection:
            lock_dataset(connection, server.lane.dataset)
            if not tasks.is_held(connection, task.key, self._holder):
                return
            if raw and self._keeps_raw:
                keep_response(connection, server.lane.dataset, raw)
            if isinstance(outcome, Page):
                self._advance(connection, server, task, walk, outcome)
            else:
                self._retry(connection, server, task, walk, outcome)

    def _advance(
        self, connection: Connection, server: _Server, task: Task, walk: ListingWalk, page: Page
    ) -> None:
        lane, now = server.lane, int(self.clock())
        if walk.call.kind is Kind.SEARCH:
            walk, goes_on = record_hits(connection, lane, walk, page, now)
        else:
            walk, goes_on = record_feed_page(
                connection, lane, task, server.adapter, walk, page, now
            )
        self._totals.update(pages=1, finished=int(not goes_on))
        task = replace(task, walk=walk.to_json(), attempts=0, due_at=0)
        if goes_on and walk.is_endless:
            self._fail(connection, task, walk, f"it has not ended after {walk.pages:,} pages")
        elif goes_on:
            tasks.hand_back(connection, task, self._holder, kind=walk.call.kind.value)
        elif walk.start.kind in (Kind.SEARCH, Kind.TIMELINE):  # The next run builds on these.
            tasks.hand_back(connection, replace(task, state=State.DONE.value), self._holder)
        else:
            tasks.remove_tasks(connection, [task.key])

    def _retry(
        self,
        connection: Connection,
        server: _Server,
        task: Task,
        walk: ListingWalk,
        error: CallError | FetchError,
    ) -> None:
        if isinstance(error, StaleCursorError) and walk.restarts < MAX_RESTARTS:
            task = replace(task, walk=walk.restarted().to_json())
            tasks.hand_back(connection, task, self._holder, str(error), walk.start.kind.value)
            return
        until = error.until if isinstance(error, ThrottledError) else 0
        retries = len(RETRY_SECONDS) if _may_pass(error) else 0
        if until and server.adapter.quota_scope(walk.call) is None:  # The ledger has no note of it.
            hold = Hold(math.ceil(until), str(error), firm=True)
            hold_servers(connection, {server.lane.server: hold})
            if until - self.clock() > RETRY_SECONDS[-1]:
                retries = 1  # Some web servers turn every robot away like this.
        if task.attempts < retries:
            due_at = max(until, self.clock() + RETRY_SECONDS[task.attempts])
            task = replace(task, attempts=task.attempts + 1, due_at=due_at)
            tasks.hand_back(connection, task, self._holder, str(error))
        else:
            self._fail(connection, task, walk, str(error))

    def _fail(self, connection: Connection, task: Task, walk: ListingWalk, why: str) -> None:
        task = replace(task, state=State.FAILED.value, due_at=self.clock())
        tasks.hand_back(connection, task, self._holder, why)
        self._totals["failed"] += 1
        if task.feed_key is None:
            what = f"the search for {walk.keyword!r}"
        else:
            what = f"the {walk.call.kind} of {feed_id_at(connection, task.feed_key)}"
        self._warn_once(f"Gave up on {what} for this run: {why.rstrip('.')}.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.add(message)
            self.warn(message)


def _may_pass(error: CallError | FetchError) -> bool:
    return error.transient if isinstance(error, FetchError) else isinstance(error, TemporaryError)
