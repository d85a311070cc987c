"""The live poller: claims due feeds, fetches them side by side, and records them in batches."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from nextpoll.polling.status_text import summary
from nextpoll.times import DAY, HOUR, MINUTE, iso
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import FetchError
from scrapers.fetching.guard import server_of
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Call, CallError, CredentialError, Page
from scrapers.platforms.ledger import Ledger, Wait
from scrapers.platforms.registry import Adapters
from scrapers.platforms.transport import send
from scrapers.polling.lanes import ServerQueue, queue_length
from scrapers.polling.policies import Policies
from scrapers.polling.recording import Attempt, PollRecorder, Recorded
from scrapers.polling.settings import PollArguments, PollSettings
from scrapers.polling.subscribing import renew_subscriptions
from scrapers.polling.walk import PollWalk
from scrapers.polling.websub import master_secret
from warehouse import hosts
from warehouse.database import Connection
from warehouse.holders import this_process
from warehouse.polling import polls, schedules
from warehouse.polling.schedules import Hold, UnavailableError, Watched
from warehouse.study.plans import read_plan

Result = TypeVar("Result")

BATCH_SIZE = 256
_MOST_CLAIMED = 4096
_MOST_IN_FLIGHT = 512
_TICK_SECONDS = 1
_NOTICE_SECONDS = 5
_HOUSEKEEPING_SECONDS = 30
# The user may raise a cap or set a credential meanwhile, so we look again this soon.
_LONGEST_QUOTA_HOLD = 10 * MINUTE
_MOST_WARNINGS = 20
_COUNTS = ("polled", "requests", "new_posts", "failed", "gaps")


class Poller:
    """``async with Poller(spider, dataset) as poller``. ``clock`` tells the time of schedules."""

    def __init__(self, spider: Spider[Any], dataset: str, clock: Callable[[], float] = time.time):
        self._spider, self._dataset, self._clock = spider, dataset, clock
        self._workspace = spider.workspace
        self._settings = self._workspace.settings("polling", PollSettings)
        self._adapters, self._ledger = Adapters(self._workspace), Ledger(self._workspace)
        self._holder = this_process()
        self._lanes: dict[str, ServerQueue] = {}
        self._queue_length = queue_length(spider.delay)
        self._holds: dict[str, Hold] = {}
        self._new_holds: dict[str, Hold] = {}
        self._claimed = self._warned = 0
        self._stopping = False
        self._in_flight = asyncio.Semaphore(_MOST_IN_FLIGHT)
        self._attempts: asyncio.Queue[tuple[Attempt, asyncio.Future[PollWalk | None]]] = (
            asyncio.Queue()
        )
        self._ledger_turn = asyncio.Lock()
        self._room_made = asyncio.Event()
        self.counts = Counter(dict.fromkeys(_COUNTS, 0))
        self.credential_error: CredentialError | None = None

    async def __aenter__(self) -> "Poller":
        if self._settings.callback_url:
            master_secret()
        await self.keep_house()
        return self

    async def __aexit__(self, *_: object) -> None:
        with contextlib.suppress(UnavailableError), self._workspace.database.write() as connection:
            schedules.dismiss(connection, self._dataset, self._holder)

    async def poll(self, seconds: float | None = None, wait: bool = False) -> None:
        """One round of what is due now; or, for ``seconds``, also of what falls due."""
        started, deadline = self._now(), time.monotonic() + (seconds or math.inf)
        async with asyncio.TaskGroup() as tasks:
            helpers = [
                tasks.create_task(job) for job in (self._record(), self._tend(), self._subscribe())
            ]
            exhausted_at = -math.inf
            while True:
                was_idle = not self._claimed
                self._room_made.clear()
                self._stopping = time.monotonic() > deadline
                feeds = (
                    [] if self._stopping else await self._claim(self._now() if seconds else started)
                )
                for feed in feeds:
                    tasks.create_task(self._poll_feed(feed))
                if not feeds:
                    exhausted_at = time.monotonic()
                    if was_idle and (self._stopping or not wait):
                        break
                elif time.monotonic() - exhausted_at > _TICK_SECONDS:
                    continue
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._room_made.wait(), _TICK_SECONDS)
            for helper in helpers:
                helper.cancel()
        await renew_subscriptions(self._spider, self._dataset, self._settings, self._now)

    async def keep_house(self) -> None:
        """Take in new feeds, a new plan and what dead pollers held, and drop old logs."""

        def tidy(connection: Connection) -> Mapping[str, tuple[int, int]]:
            dataset, now = self._dataset, self._now()
            schedules.report_alive(connection, dataset, self._holder, int(time.time()))
            for holder, lives in schedules.poller_lives(
                connection, dataset, int(time.time())
            ).items():
                if not lives:
                    schedules.dismiss(connection, dataset, holder)
            schedules.enrol(connection, dataset, now, server_of)
            polls.forget_polls(connection, dataset, now - int(self._settings.keep_poll_days * DAY))
            hosts.forget_turns(connection, time.time() - DAY)
            self._spider.guard.allow(hosts.hosts_allowed(connection, dataset))
            return schedules.platform_sizes(connection, dataset)

        sizes = await self._write(tidy)
        plan = await asyncio.to_thread(read_plan, self._workspace.artifacts, self._dataset)
        self._policies = Policies(plan, self._settings, self._adapters, sizes)

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            await self.keep_house()

    async def _subscribe(self) -> None:
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            with contextlib.suppress(UnavailableError):
                await renew_subscriptions(self._spider, self._dataset, self._settings, self._now)

    async def _claim(self, due_by: int) -> list[Watched]:
        if self._claimed + BATCH_SIZE > _MOST_CLAIMED:
            return []
        length, now = self._queue_length, self._now()
        queued = {server: lane.queued for server, lane in self._lanes.items()}
        busy = [server for server, count in queued.items() if count > length // 2]
        self._holds = {name: hold for name, hold in self._holds.items() if hold.until > now}
        skipped = [*busy, *self._holds]

        def claim(connection: Connection) -> tuple[list[Watched], dict[str, Hold]]:
            holds = schedules.holds_at(connection, now)
            feeds = []
            for platform in self._policies.sizes:
                feeds += schedules.claim(
                    *(connection, self._dataset, platform, self._holder, due_by),
                    limit=BATCH_SIZE,
                    room=lambda server: length - queued.get(server, 0),
                    skip=[*skipped, *holds],
                )
            return feeds, holds

        feeds, holds = await self._write(claim)
        self._holds = holds | self._holds
        self._claimed += len(feeds)
        for feed in feeds:
            server = feed.schedule.server
            if server not in self._lanes:
                self._lanes[server] = ServerQueue(self._spider.delay)
            self._lanes[server].queued += 1
        if feeds:
            notice = asyncio.get_running_loop().call_later(
                _NOTICE_SECONDS,
                self._spider.say,
                "Preparing the policies, which is slow only once.",
            )
            await asyncio.to_thread(self._policies.compile_for, feeds)
            notice.cancel()
        return feeds

    async def _poll_feed(self, feed: Watched) -> None:
        schedule, lane = feed.schedule, self._lanes[feed.schedule.server]
        overlap = int(self._settings.overlap_hours * HOUR)
        walk: PollWalk | None = PollWalk.of(schedule, feed.source, self._now(), overlap)
        resumed = bool(walk and walk.pages)
        while walk:
            # The slot is kept until the page is stored, which bounds the pages in memory.
            async with lane.turn:
                await self._in_flight.acquire()
                result = await self._ask(feed, walk.call)
                if result is not None and (hold := lane.hear(result, self._now())):
                    self._hold(schedule.server, hold)
            recorded = asyncio.get_running_loop().create_future()
            attempt = Attempt(schedule.feed_key, walk, result, self._now(), resumed)
            self._attempts.put_nowait((attempt, recorded))
            walk = await recorded
            self._in_flight.release()
        self._claimed -= 1
        lane.queued -= 1
        if not lane.queued:
            del self._lanes[schedule.server]
        if lane.queued in (0, self._queue_length // 2):
            self._room_made.set()

    async def _ask(self, feed: Watched, call: Call) -> Page | Exception | None:
        """None if nothing may be sent, which leaves the feed due."""
        server, now = feed.schedule.server, self._now()
        if self._stopping or (server in self._holds and self._holds[server].until > now):
            return None
        adapter = self._adapters.get(feed.schedule.platform, feed.base_url)
        has_quota = adapter.quota_scope(call) is not None
        soon = now + _LONGEST_QUOTA_HOLD
        try:
            request = adapter.request(call)
            # One at a time, so that the last of a quota goes to the most urgent feed.
            async with self._ledger_turn if has_quota else contextlib.nullcontext():
                ticket = await _call(has_quota, self._ledger.reserve, adapter, call, self._clock())
            if not isinstance(ticket, Wait):
                response = await send(self._spider, request, self._clock)
                return await _call(has_quota, self._ledger.parse, ticket, response)
            self._hold(server, Hold(math.ceil(min(ticket.until, soon)), ticket.reason))
        except CredentialError as error:
            self.credential_error = error
            self._hold(server, Hold(soon, redact(str(error)).rstrip(".")))
        except UnavailableError:
            await asyncio.sleep(_TICK_SECONDS)
        except (FetchError, CallError) as error:
            return error.with_traceback(None)
        except Exception as error:  # Or one odd response would stop all polling, again and again.
            return CallError(f"nextpoll failed on its response: {error!r}")
        return None

    def _hold(self, server: str, hold: Hold) -> None:
        if server not in self._holds:
            self._warn(f"{server} is left alone until {iso(hold.until)}: {hold.reason}.")
        self._holds[server] = self._new_holds[server] = hold

    async def _record(self) -> None:
        while True:
            waiting = [await self._attempts.get()]
            while not self._attempts.empty() and len(waiting) < BATCH_SIZE:
                waiting.append(self._attempts.get_nowait())
            recorded = await self._store([attempt for attempt, _ in waiting])
            self.counts.update(recorded.counts)
            for warning in recorded.warnings:
                self._warn(warning)
            self._spider.progress(summary(self.counts))
            for attempt, future in waiting:
                future.set_result(recorded.onward.get(attempt.feed_key))

    async def _store(self, attempts: list[Attempt]) -> Recorded:
        holds, self._new_holds = self._new_holds, {}

        def store(connection: Connection) -> Recorded:
            batch = PollRecorder(
                connection, self._dataset, self._settings, self._adapters, self._policies
            )
            recorded = batch.record(self._holder, attempts)
            schedules.hold_servers(connection, holds)
            return recorded

        return await self._write(store)

    async def _write(self, work: Callable[[Connection], Result]) -> Result:
        """In a thread, so that requests do not time out while the warehouse keeps us waiting."""

        def transaction() -> Result:
            with self._workspace.database.write() as connection:
                return work(connection)

        while True:
            try:
                return await asyncio.to_thread(transaction)
            except UnavailableError as error:
                self._spider.progress(f"Waiting for the warehouse: {error.orig}")
                await asyncio.sleep(_TICK_SECONDS)

    def _warn(self, message: str) -> None:
        self._warned += 1
        if self._warned <= _MOST_WARNINGS:
            self._spider.warn(message)
        elif self._warned == _MOST_WARNINGS + 1:
            self._spider.warn("There are more problems: see 'nextpoll status'.")

    def _now(self) -> int:
        return int(self._clock())


async def _call(may_block: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    return await asyncio.to_thread(function, *arguments) if may_block else function(*arguments)


class PollSpider(Spider[PollArguments]):
    name = "poll"
    arguments_model = PollArguments

    async def run(self) -> Mapping[str, Any]:
        async with Poller(self, self.arguments.dataset) as poller:
            await poller.poll(self.arguments.seconds, self.arguments.wait)
        if poller.credential_error and not (poller.counts["polled"] or self.arguments.wait):
            raise poller.credential_error
        return poller.counts
