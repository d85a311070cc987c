"""The live poller: claims due feeds and probes, sends them side by side, and records them."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nextpoll.holds import WHOLE_SERVER, Hold, Manners, Refusals, dataset_scope
from nextpoll.polling.status_text import summary
from nextpoll.scheduling.plan import PollingPlan
from nextpoll.times import DAY, HOUR, MINUTE, iso
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import FetchError, HeldError
from scrapers.fetching.guard import server_of
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Call, CallError, CredentialError, Page
from scrapers.platforms.caller import Caller
from scrapers.platforms.ledger import Wait
from scrapers.platforms.registry import APIS, Adapters
from scrapers.polling.backlog import BATCH_SIZE, Backlog
from scrapers.polling.groups import regroup
from scrapers.polling.listening import Listener
from scrapers.polling.policies import Policies
from scrapers.polling.probing import Prober, Round
from scrapers.polling.recording import Attempt, PollRecorder, Recorded
from scrapers.polling.settings import PollArguments
from scrapers.polling.subscribing import renew_subscriptions
from scrapers.polling.walk import PollWalk
from scrapers.polling.websub import master_secret
from warehouse import hosts, servers
from warehouse.artifacts import DamagedArtifactError
from warehouse.database import Connection
from warehouse.errors import UnstorableError
from warehouse.holders import this_process
from warehouse.monitor.totals import note_sizes
from warehouse.polling import pollers, polls, probes, schedules, streams
from warehouse.polling.schedules import Watched
from warehouse.study.plans import read_plan

# A held server's feeds stay due, and are taken when the hold has ended.
_MANNERS = Manners(patience_seconds=0, refusals=Refusals.ADDRESS_FIRST, rests=True)
_MOST_CLAIMED = 4096
_MOST_IN_FLIGHT = 512
_TICK_SECONDS = 1
_LINGER_SECONDS = 0.01
_MOST_LINGERS = 10
_NOTICE_SECONDS = 5
_HOUSEKEEPING_SECONDS = 30
# The user may raise a cap or set a credential meanwhile, so we look again this soon.
_LONGEST_HINDRANCE = 10 * MINUTE
_COUNTS = ("polled", "requests", "new_posts", "failed", "gaps")


class Poller:
    """Polls a dataset within ``async with``. ``clock`` tells the time of schedules and holds.

    One that ``listens`` also takes the posts of the streams that the settings name.
    """

    def __init__(
        self,
        spider: Spider[Any],
        dataset: str,
        clock: Callable[[], float] = time.time,
        listens: bool = False,
    ):
        self._spider, self._dataset, self._clock = spider, dataset, clock
        self._writer, self._gate = spider.writer, spider.gate
        self._gate.clock = clock
        self._settings = spider.workspace.config.polling
        self._adapters, self._caller = Adapters(spider.workspace), Caller(spider, _MANNERS)
        self._holder = this_process()
        self._backlog = Backlog(dataset, spider.delay)
        self._plan: PollingPlan | None = None
        self._prober = Prober(
            spider,
            dataset,
            self._holder,
            self._adapters,
            self._caller,
            lambda: self._policies,
            self._now,
        )
        named = {name: self._adapters.get(name).stream() for name in APIS}
        self._streams = {name: stream for name, stream in named.items() if stream}
        self._listens = listens
        self._has_groups, self._rounds_of_probes = False, 0
        # By server: how many claimed feeds it has, and their places at the gate.
        self._queued: Counter[str] = Counter()
        self._places: dict[str, asyncio.Semaphore] = {}
        # Until when a lack of quota or of a credential keeps this poller from a server.
        self._hindered: dict[str, int] = {}
        self._stopping = False
        # One item for each slot in use. A semaphore would search its thousands of waiters.
        self._in_flight: asyncio.Queue[None] = asyncio.Queue(_MOST_IN_FLIGHT)
        self._attempts: asyncio.Queue[tuple[Attempt, asyncio.Future[PollWalk | None]]]
        self._attempts = asyncio.Queue()
        self._room_made = asyncio.Event()
        self.counts = Counter(dict.fromkeys(_COUNTS, 0))
        self.credential_error: CredentialError | None = None

    async def __aenter__(self) -> "Poller":
        if self._settings.callback_url:
            master_secret()
        await self.keep_house()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._writer.write_last(pollers.dismiss, self._dataset, self._holder)

    async def poll(self, seconds: float | None = None, wait: bool = False) -> None:
        """Polls one round of what is due now or, for ``seconds``, also what falls due."""
        started, deadline = self._now(), time.monotonic() + (seconds or math.inf)
        async with asyncio.TaskGroup() as tasks:
            helpers = [
                tasks.create_task(self._record()),
                tasks.create_task(_repeat(self.keep_house)),
                tasks.create_task(_repeat(self._subscribe)),
                *(tasks.create_task(self._listen(name)) for name in self._streams if self._listens),
            ]
            exhausted_at = -math.inf
            while True:
                was_idle = not (self._queued or self._rounds_of_probes)
                self._room_made.clear()
                self._stopping = time.monotonic() > deadline
                # The clock may have been set back since the round began.
                due_by = self._now() if seconds else min(started, self._now())
                if self._has_groups and not self._stopping:
                    for round_ in await self._prober.claim(due_by, await self._held_servers()):
                        was_idle, self._rounds_of_probes = False, self._rounds_of_probes + 1
                        tasks.create_task(self._probe(round_))
                feeds = [] if self._stopping else await self._claim(due_by)
                for feed in feeds:
                    tasks.create_task(self._poll_feed(feed))
                if not feeds:
                    exhausted_at = time.monotonic()
                    if was_idle and (self._stopping or not wait):
                        break
                elif time.monotonic() - exhausted_at > _TICK_SECONDS:
                    continue
                with contextlib.suppress(TimeoutError):
                    # Not wait_for, which in Python 3.11 can swallow a cancellation.
                    async with asyncio.timeout(_TICK_SECONDS):
                        await self._room_made.wait()
            for helper in helpers:
                helper.cancel()
        await self._subscribe()

    async def keep_house(self) -> None:
        """Takes in new feeds, a new plan and what dead pollers held, and drops old logs."""

        def tidy(connection: Connection) -> tuple[Mapping[str, tuple[int, int]], bool]:
            dataset, now = self._dataset, self._now()
            pollers.renew_leases(connection, dataset, self._holder, int(time.time()))
            schedules.enrol(connection, dataset, now, server_of)
            schedules.undo_wrong_clock(connection, dataset, now)
            polls.forget_polls(connection, dataset, now - int(self._settings.keep_poll_days * DAY))
            servers.forget_old(connection, now)
            self._spider.guard.allow(hosts.hosts_allowed(connection, dataset))
            sizes = schedules.platform_sizes(connection, dataset)
            note_sizes(connection, dataset, sizes, now)
            return sizes, bool(probes.load_groups(connection, dataset))

        sizes, had_groups = await self._writer.write(tidy)
        await self._see_to_streams()
        try:
            artifacts = self._spider.workspace.artifacts
            self._plan = await asyncio.to_thread(read_plan, artifacts, self._dataset)
        except DamagedArtifactError as error:
            self._spider.warn_once(f"{error} Polling goes on without it.")
        policies = Policies(self._plan, self._settings, self._adapters, sizes)
        groups = []
        if had_groups or any(map(policies.batching, sizes)):
            groups = await self._writer.write(regroup, self._dataset, policies, self._now())
            policies.take_groups(groups)
        if groups and not self._has_groups:
            await self._compile(policies.compile_for_probes)
        self._policies, self._has_groups = policies, bool(groups)

    async def _see_to_streams(self) -> None:
        """Lets polls take over from lapsed streams, but for those that this poller can resume."""
        dataset, write = self._dataset, self._writer.write
        for platform in await self._writer.read(streams.platforms_with_streams, dataset):
            if not (self._listens and platform in self._streams):
                await write(streams.hand_over_to_polls, dataset, platform, self._now())
            if platform not in self._streams:
                await write(streams.forget_stream, dataset, platform)

    async def _listen(self, platform: str) -> None:
        source = self._adapters.get(platform), self._streams[platform]
        await Listener(
            self._spider, self._dataset, self._holder, *source, self._now, self.counts
        ).listen()

    async def _subscribe(self) -> None:
        await renew_subscriptions(self._spider, self._dataset, self._settings, self._now)

    async def _held_servers(self) -> list[str]:
        now = self._now()
        self._hindered = {
            server: until
            for server, until in self._hindered.items()
            if now < until <= now + _LONGEST_HINDRANCE
        }
        return [*self._hindered, *await self._gate.held_servers(_MANNERS)]

    async def _probe(self, round_: Round) -> None:
        await self._prober.send(round_, self.counts, lambda: not self._stopping)
        self._spider.progress(summary(self.counts))
        self._rounds_of_probes -= 1
        self._room_made.set()

    async def _claim(self, due_by: int) -> list[Watched]:
        if self._queued.total() + BATCH_SIZE > _MOST_CLAIMED:
            return []
        held = await self._held_servers()
        platforms, queued = self._policies.sizes, dict(self._queued)
        feeds: list[Watched] = []
        # Choosing only reads, so a poller with nothing to do keeps no other writer waiting.
        while not feeds:
            keys = await self._writer.read(self._backlog.choose, platforms, due_by, queued, held)
            if not keys:
                return []
            feeds = await self._writer.write(schedules.claim, keys, self._holder, due_by)
        for feed in feeds:
            server = feed.schedule.server
            self._queued[server] += 1
            if server not in self._places:
                self._places[server] = asyncio.Semaphore(self._gate.at_once)
        await self._compile(lambda: self._policies.compile_for(feeds))
        return feeds

    async def _compile(self, work: Callable[[], None]) -> None:
        notice = asyncio.get_running_loop().call_later(
            _NOTICE_SECONDS,
            self._spider.say,
            "Compiling the policies. That takes about a minute, once.",
        )
        await asyncio.to_thread(work)
        notice.cancel()

    async def _poll_feed(self, feed: Watched) -> None:
        schedule, server = feed.schedule, feed.schedule.server
        overlap = int(self._settings.overlap_hours * HOUR)
        walk: PollWalk | None = PollWalk.of(schedule, feed.source, self._now(), overlap)
        resumed = bool(walk and walk.pages)
        while walk:
            # A slot is kept until its page is stored, which bounds the pages in memory. Only
            # the feeds at the head of a server's queue take one, so a slow server gets few.
            async with self._places[server]:
                await self._in_flight.put(None)
                result = await self._ask(feed, walk.call)
            recorded = asyncio.get_running_loop().create_future()
            attempt = Attempt(schedule.feed_key, walk, result, self._now(), resumed)
            self._attempts.put_nowait((attempt, recorded))
            walk = await recorded
            self._in_flight.get_nowait()
        self._queued[server] -= 1
        if self._queued[server] in (0, self._backlog.queue_length // 2):
            self._room_made.set()
        if not self._queued[server]:
            del self._queued[server], self._places[server]

    async def _ask(self, feed: Watched, call: Call) -> Page | Exception | None:
        """Returns the page or the error; or None if nothing may be sent, and the feed stays due."""
        server = feed.schedule.server
        if self._stopping or server in self._hindered:
            return None
        adapter = self._adapters.of(feed)
        try:
            ticket = await self._caller.reserve(adapter, call)
            if not isinstance(ticket, Wait):
                response = await self._caller.send(ticket, feed.secrets)
                return await self._caller.parse(ticket, response, feed.secrets)
            await self._hinder(server, ticket.until, ticket.reason)
        except CredentialError as error:
            self.credential_error = error
            await self._hinder(server, math.inf, redact(str(error)).rstrip("."))
        except (FetchError, CallError) as error:
            hold = error.hold if isinstance(error, HeldError) else None
            if not hold or (hold.server, hold.scope) != (server, WHOLE_SERVER):
                return error.with_traceback(None)
            self._spider.warn_once(f"{error}.")
        return None

    async def _hinder(self, server: str, until: float, reason: str) -> None:
        """Leaves a server alone for a reason that others may not have, and lets status show it."""
        if server not in self._hindered:
            until = self._hindered[server] = math.ceil(min(until, self._now() + _LONGEST_HINDRANCE))
            self._spider.warn_once(f"{server} is left alone until {iso(until)}: {reason}.")
            await self._gate.hold(Hold(server, until, reason, scope=dataset_scope(self._dataset)))

    async def _record(self) -> None:
        while True:
            waiting = [await self._attempts.get()]
            # A transaction costs as much as dozens of its polls, so others may join it.
            for _ in range(_MOST_LINGERS):
                arrived = self._attempts.qsize() + 1
                if arrived >= min(BATCH_SIZE, self._queued.total()):
                    break
                await asyncio.sleep(_LINGER_SECONDS)
            while not self._attempts.empty() and len(waiting) < BATCH_SIZE:
                waiting.append(self._attempts.get_nowait())
            attempts = [attempt for attempt, _ in waiting]
            onward: dict[int, PollWalk] = {}
            for recorded in await self._writer.write_each(self._store, attempts, _set_aside):
                self.counts.update(recorded.counts)
                onward |= recorded.onward
                for warning in recorded.warnings:
                    self._spider.warn_once(warning)
            self._spider.progress(summary(self.counts))
            for attempt, future in waiting:
                future.set_result(onward.get(attempt.feed_key))

    def _store(self, connection: Connection, attempts: Sequence[Attempt]) -> Recorded:
        recorder = PollRecorder(
            connection, self._dataset, self._settings, self._adapters, self._policies
        )
        return recorder.record(self._holder, attempts)

    def _now(self) -> int:
        return int(self._clock())


async def _repeat(chore: Callable[[], Any]) -> None:
    while True:
        await asyncio.sleep(_HOUSEKEEPING_SECONDS)
        await chore()


def _set_aside(attempt: Attempt, error: UnstorableError) -> Attempt:
    return replace(attempt, result=CallError(f"its page cannot be stored: {error.cause}"))


class PollSpider(Spider[PollArguments]):
    name = "poll"
    arguments_model = PollArguments

    async def run(self) -> Mapping[str, Any]:
        if self.arguments.wait:
            self.writer.full_disk_seconds = math.inf
        async with Poller(self, self.arguments.dataset, listens=self.arguments.wait) as poller:
            await poller.poll(self.arguments.seconds, self.arguments.wait)
        if poller.credential_error and not (poller.counts["polled"] or self.arguments.wait):
            raise poller.credential_error
        return poller.counts
