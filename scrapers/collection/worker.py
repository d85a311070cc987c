"""Works off the queue: many servers at once, one request at a time to each."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nextpoll.holds import Manners
from nextpoll.plurals import counted
from nextpoll.quotas import dollars, microdollars
from nextpoll.statuses import may_pass
from nextpoll.times import MINUTE, duration, iso
from scrapers.collection.raw import without_secrets
from scrapers.collection.recording import TaskAnswer, record_answer
from scrapers.collection.settings import QueueArguments
from scrapers.collection.walks import ListingWalk
from scrapers.fetching.errors import FetchError, HeldError
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import (
    Adapter,
    Call,
    CallError,
    CredentialError,
    Kind,
    Page,
    ThrottledError,
)
from scrapers.platforms.caller import Caller
from scrapers.platforms.ledger import Ticket, Wait
from scrapers.platforms.registry import Adapters
from warehouse.collection import tasks
from warehouse.collection.tasks import Task, TaskLane
from warehouse.database import Connection
from warehouse.errors import UnstorableError
from warehouse.feeds.choices import secrets_by_feed
from warehouse.holders import this_process
from warehouse.hosts import hosts_allowed

SERVERS_AT_ONCE = 32
# A task that failed this long before its lane ran empty gets one more round: outages pass.
SECOND_CHANCE_SECONDS = 10 * MINUTE
# A server that has not answered once in so many requests is left for a later run.
MAX_UNANSWERED = 16
# What is waited for even with --no-wait, and of a web server.
PATIENCE_SECONDS = 2 * MINUTE

_LOOK_AGAIN_SECONDS = 0.5
_SAID_WAIT_SECONDS = 10


class _LeaveError(Exception):
    """Nothing more can be done on this lane in this run. Its tasks keep."""


@dataclass
class _Server:
    lane: TaskLane
    adapter: Adapter
    # Until when each kind of call is out of quota.
    paused: dict[str, float] = field(default_factory=dict)
    # Until when the gate holds the whole server.
    held_until: float = 0
    requests: int = 0
    has_answered: bool = False
    had_second_chance: bool = False


class QueueSpider(Spider[QueueArguments]):
    name = "queue"
    arguments_model = QueueArguments

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run(self) -> Mapping[str, Any]:
        self._holder = this_process()
        # A task must not sit out a hold under its lease: its lane waits instead.
        self._caller = Caller(self, Manners(patience_seconds=0))
        self._keeps_raw = self.workspace.config.retention.raw_days > 0
        self._slots = asyncio.Semaphore(SERVERS_AT_ONCE)
        self._totals = Counter(requests=0, pages=0, finished=0, failed=0, microdollars=0)
        self._mistakes: dict[str, None] = {}
        adapters, arguments = Adapters(self.workspace), self.arguments
        self.guard.allow(await self.writer.read(hosts_allowed, arguments.dataset))
        self._secrets = await self.writer.read(secrets_by_feed, arguments.dataset)
        lanes = await self.writer.read(tasks.open_lanes, arguments.dataset, arguments.job)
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
            self.warn_once(f"{error} The rest is kept for the next run.")
        finally:
            await self.writer.write_last(tasks.release, server.lane, self._holder)

    async def _idle(self, server: _Server) -> bool:
        """Wait until there may be work again, and return False once the lane is empty."""
        lane, now = server.lane, self.clock()

        def look(connection: Connection) -> tuple[bool, dict[str, float]]:
            has_others = tasks.free_abandoned(connection, lane, now)
            # On PostgreSQL, another worker may claim a task between the two queries.
            return has_others, tasks.next_due(connection, lane, now + _LOOK_AGAIN_SECONDS)

        has_others, due = await self.writer.write(look)
        if not due:
            if server.had_second_chance:
                return False
            server.had_second_chance = True
            return await self.writer.write(tasks.revive, lane, now - SECOND_CHANCE_SECONDS) > 0
        until = min(max(due_at, server.paused.get(kind, 0)) for kind, due_at in due.items())
        if has_others:  # They may finish or die at any time.
            until = min(until, now + _LOOK_AGAIN_SECONDS)
        until = max(until, server.held_until)
        if until - now > _SAID_WAIT_SECONDS:
            news = f"{lane.server} takes no more requests until {iso(until)}."
            waits = self.arguments.wait and server.adapter.has_profiles
            if not waits and until - now > PATIENCE_SECONDS:
                raise _LeaveError(news)
            self.say(f"{news} Waiting {duration(until - now)}.")
        await self.sleep(until - now)
        # The gate and the ledger are asked again, whatever the clock has done meanwhile.
        server.held_until, server.paused = 0, {}
        return True

    async def _work_once(self, server: _Server) -> bool:
        """Make one call of the first task that is due, and return False if there is none."""
        if server.held_until:
            return False
        now = self.clock()
        paused = [kind for kind, until in server.paused.items() if until > now]
        task = await self.writer.write(tasks.claim, server.lane, self._holder, now, paused)
        if task is None:
            return False
        walk = ListingWalk.from_json(task.walk)
        if answer := await self._ask(server, task, walk):
            await self._record(answer)
            if not server.has_answered and server.requests >= MAX_UNANSWERED:
                why = str(answer.outcome).rstrip(".")
                raise _LeaveError(f"{server.lane.server} does not answer as it should: {why}.")
        else:
            await self.writer.write(tasks.hand_back, task, self._holder)
        requests, finished = self._totals["requests"], self._totals["finished"]
        self.progress(f"{counted(requests, 'request')} sent, {counted(finished, 'task')} finished.")
        return True

    async def _ask(self, server: _Server, task: Task, walk: ListingWalk) -> TaskAnswer | None:
        """Return what came of the walk's next call, or None if the call has to wait."""
        call, price = walk.call, server.adapter.most_microdollars(walk.call)
        self._check_caps(price)
        # Counted before the first wait, so that lanes side by side cannot pass a cap together.
        self._totals.update(requests=1, microdollars=price)
        raw, ticket, is_sent = None, None, False
        outcome: Page | CallError | FetchError
        try:
            if (ticket := await self._reserve(server, call)) is None:
                return None
            is_sent = True
            response = await self._caller.send(ticket, self._secrets.get(task.feed_key or 0))
            # A wrong base URL answers too, and would be asked for every keyword.
            server.has_answered |= call.kind is not Kind.SEARCH or may_pass(response.status)
            if self._keeps_raw:
                request = server.adapter.request(call)
                raw = without_secrets(server.lane, task.feed_key, call, request, response)
            outcome = await self._caller.parse(ticket, response)
        except HeldError as error:
            server.held_until, is_sent = error.hold.held_until, False
            return None
        except (CallError, FetchError) as error:
            outcome = error
        finally:
            billed = ticket.microdollars if ticket else 0
            self._totals.update(requests=is_sent - 1, microdollars=billed - price)
        server.requests += 1
        server.has_answered |= isinstance(outcome, Page | ThrottledError)
        return TaskAnswer(server.lane, server.adapter, task, walk, outcome, raw, self.clock())

    def _check_caps(self, price: int) -> None:
        totals = self._totals
        most_requests, most_dollars = self.arguments.max_requests, self.arguments.max_dollars
        if most_requests is not None and totals["requests"] >= most_requests:
            raise _LeaveError(f"Stopped at this run's cap of {counted(most_requests, 'request')}.")
        if most_dollars is not None and totals["microdollars"] + price > microdollars(most_dollars):
            raise _LeaveError(
                f"Stopped, as the next request could cost ${dollars(price):.2f} "
                f"and pass this run's cap of ${most_dollars:.2f}."
            )

    async def _reserve(self, server: _Server, call: Call) -> Ticket | None:
        ticket = await self._caller.reserve(server.adapter, call)
        if not isinstance(ticket, Wait):
            return ticket
        if ticket.capped:
            until = "" if math.isinf(ticket.until) else f" until {iso(ticket.until)}"
            raise _LeaveError(f"Stopped{until}: {ticket.reason}.")
        server.paused[call.kind] = ticket.until
        return None

    async def _record(self, answer: TaskAnswer) -> None:
        try:
            recorded = await self.writer.write(record_answer, self._holder, answer)
        except UnstorableError as error:
            refusal = CallError(f"its page cannot be stored: {error.cause}")
            set_aside = replace(answer, outcome=refusal, raw=None)
            recorded = await self.writer.write(record_answer, self._holder, set_aside)
        self._totals.update(
            pages=recorded.is_page, finished=recorded.is_finished, failed=bool(recorded.failure)
        )
        if warning := recorded.failure or recorded.remark:
            self.warn_once(warning)
