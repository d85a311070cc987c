"""What a crawl knows of each host: its robots.txt, and whether a failure is the host's or ours."""

import asyncio
import contextlib
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.http import Response

from nextpoll.crawling.outcomes import Reason
from nextpoll.errors import NextpollError
from nextpoll.statuses import asks_for_pause, may_pass
from nextpoll.times import DAY, MINUTE
from nextpoll.webpages.impostors import Impostor, impostor_in
from nextpoll.webpages.robots import Robots
from nextpoll.webpages.urls import origin_of, without_visitor_marks
from scrapers.fetching.errors import Failure, FetchError, HeldError
from scrapers.fetching.gate import UNDELAYED_REQUESTS_AT_ONCE
from scrapers.fetching.guard import server_of
from scrapers.fetching.spider import Spider

RETRY_PAUSES_SECONDS = (0.5, 2)
FAILURES_IN_A_ROW = 10
# How long a crawl waits when no host answers any more, before it stops.
OUTAGE_SECONDS = 2 * MINUTE
# How long a request is repeated, at the gate's pace, while its server asks for time.
_ASKED_TO_WAIT_SECONDS = 30
_WITNESSES = 4
_BEFORE_THIS_RUN = -1.0
_HOSTS_REMEMBERED = 2_000
_CLOSED_SECONDS = 10 * MINUTE

_REASONS = {
    Failure.PRIVATE_ADDRESS: Reason.PRIVATE_ADDRESS,
    Failure.CERTIFICATE: Reason.CERTIFICATE,
    Failure.TIMEOUT: Reason.TIMEOUT,
    Failure.TOO_LARGE: Reason.TOO_LARGE,
    Failure.TOO_MANY_REDIRECTS: Reason.TOO_MANY_REDIRECTS,
    Failure.HELD: Reason.HOST_FAILING,
}


class NotFetchedError(Exception):
    """A URL was not asked for, or gave no answer. The message is a clause for people."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class OutageError(NextpollError):
    """No host answers any more. What was not fetched stays queued."""


class ErrorPage(NamedTuple):
    """The fingerprint of the text that a host sends for a page that cannot exist, if any."""

    text: int | None = None
    # Its home page says the same, so it may have only one answer for all addresses.
    is_home: bool = False


@dataclass(eq=False)
class Host:
    """One origin, since robots.txt is per scheme, host and port. Its times are monotonic."""

    origin: str
    robots: Robots
    queue: asyncio.Semaphore | None = None
    reading_robots: asyncio.Lock = field(default_factory=asyncio.Lock)
    robots_expire_at: float = -math.inf
    # Why nothing is fetched from it until robots.txt is read again.
    refusal: tuple[Reason, str] | None = None
    answered_at: float = -math.inf
    failures: int = 0
    # How it answers for a page that cannot exist, once it has been asked.
    error_page: "asyncio.Task[ErrorPage] | None" = None

    def check_allowed(self, url: str) -> None:
        if not self.robots.allows(url):
            raise NotFetchedError(Reason.ROBOTS, "robots.txt disallows it")

    def address_to_ask(self, linked: str) -> str:
        """Return an allowed address without its session id and tracking, if that is allowed too."""
        plain = without_visitor_marks(linked)
        return plain if plain == linked or self.robots.allows(plain) else linked


def headers_of(response: Response) -> dict[str, str]:
    """Return the headers under lower-case names. The values of a repeated one are a line each."""
    return {
        name.decode("latin-1").lower(): b"\n".join(values).decode("latin-1")
        for name, values in response.headers.items()
    }


class Hosts:
    """Sends a crawl's requests as robots.txt allows. Delays and holds are the gate's to keep.

    A failure is blamed on a page or a host only while some host still answers. Otherwise it may
    be our own network that is down, and the crawl waits, and then stops. One who comes back later
    anyway need not wait: unless it ``insists``, it sends each request once.
    """

    def __init__(self, spider: Spider[Any], max_crawl_delay: float, insists: bool = True) -> None:
        self._insists = insists
        self._spider, self._max_crawl_delay = spider, max_crawl_delay
        self._known: OrderedDict[str, Host] = OrderedDict()
        self._has_witnesses = False
        self._answered_at = self._outage_ended_at = -math.inf
        self._diagnosing = asyncio.Lock()
        self._outage: OutageError | None = None

    def expect_answers(self, urls: Iterable[str]) -> None:
        """Note that these URLs were fetched in an earlier run of the same pass."""
        for url in urls:
            self._host(url).answered_at = _BEFORE_THIS_RUN
            self._has_witnesses = True

    async def host_for(self, url: str) -> Host:
        """Return the URL's host, with its robots.txt read."""
        host = self._host(url)
        async with host.reading_robots:
            if time.monotonic() >= host.robots_expire_at:
                await self._read_robots(host)
        return host

    @contextlib.asynccontextmanager
    async def turn(self, url: str) -> AsyncIterator[Host]:
        """Wait in the host's queue, if robots.txt allows the URL, spelled as it was linked."""
        host = await self.host_for(url)
        host.check_allowed(url)
        assert host.queue
        async with host.queue:
            if host.failures >= FAILURES_IN_A_ROW and not host.refusal:
                host.failures = 0
                if not await self._answers(host):  # Or it merely has some broken pages.
                    why = f"{FAILURES_IN_A_ROW} requests in a row failed"
                    _close(host, Reason.HOST_FAILING, why)
            if host.refusal:
                raise NotFetchedError(*host.refusal)
            yield host

    async def send(self, host: Host, request: Request) -> Response:
        """Return the response, after trying again where that may help."""
        pauses, started = list(RETRY_PAUSES_SECONDS), time.monotonic()
        while _has_failed(answer := await self._ask(host, request)) and self._insists:
            failed_at = time.monotonic()
            if _asks_for_time(answer) and failed_at - started < _ASKED_TO_WAIT_SECONDS:
                continue
            is_silent = isinstance(answer, FetchError)
            is_last = not pauses or _failure(answer) in (Failure.TIMEOUT, Failure.HELD)
            if not is_last:
                await asyncio.sleep(pauses.pop(0))
            if (is_silent or is_last) and await self._waited_out_outage(host, answer, failed_at):
                pauses, started = list(RETRY_PAUSES_SECONDS), time.monotonic()
            elif is_last:
                break
        host.failures = host.failures + 1 if _has_failed(answer) else 0
        if isinstance(answer, HeldError):
            _close(host, Reason.HOST_FAILING, str(answer))
        if isinstance(answer, FetchError):
            raise NotFetchedError(_REASONS.get(answer.failure, Reason.NETWORK), str(answer))
        return answer

    async def impostor_in(self, response: Response) -> Impostor | None:
        reply = (response.url, response.status, headers_of(response), response.body)
        return await self._spider.parsed(len(response.body), impostor_in, *reply)

    def _host(self, url: str) -> Host:
        origin = origin_of(url)
        if origin not in self._known:
            self._known[origin] = Host(origin, Robots(origin))
            if len(self._known) > _HOSTS_REMEMBERED:
                self._known.popitem(last=False)
        self._known.move_to_end(origin)
        return self._known[origin]

    async def _ask(self, host: Host, request: Request) -> Response | FetchError:
        answer: Response | FetchError
        try:
            answer = await self._spider.fetch(request)
        except FetchError as error:
            answer = error
        if _is_sign_of_life(answer):
            host.answered_at = self._answered_at = time.monotonic()
            self._has_witnesses = True
        return answer

    async def _answers(self, host: Host) -> bool:
        return _is_sign_of_life(await self._ask(host, Request(f"{host.origin}/robots.txt")))

    async def _waited_out_outage(
        self, host: Host, answer: Response | FetchError, failed_at: float
    ) -> bool:
        """Wait until some host has answered since the failure, and say if none did at first."""
        if not self._has_witnesses:
            return False
        # Only a host that has answered in this run, and is not under a long hold, is waited for.
        held = host if isinstance(answer, HeldError) else None
        is_hopeful = any(
            other.answered_at > _BEFORE_THIS_RUN and other is not held and not other.refusal
            for other in self._known.values()
        )
        cause = f"it answers {answer.status}" if isinstance(answer, Response) else answer
        if len(self._known) > 1:
            await asyncio.sleep(min(RETRY_PAUSES_SECONDS, default=0))  # Others' answers will do.
        async with self._diagnosing:
            deadline = time.monotonic() + (OUTAGE_SECONDS if is_hopeful else 0)
            while not (self._outage or await self._anybody_answers(failed_at)):
                if time.monotonic() >= deadline:
                    self._outage = OutageError(
                        f"The crawl stopped because no host answers. {host.origin}: {cause}. "
                        "Nothing is lost: run it again later, and it resumes."
                    )
                    break
                self._spider.progress(f"Waiting, since no host answers. {host.origin}: {cause}.")
                await asyncio.sleep(max(RETRY_PAUSES_SECONDS, default=0))
                self._outage_ended_at = time.monotonic()
        if self._outage:
            raise self._outage
        return self._outage_ended_at > failed_at

    async def _anybody_answers(self, since: float) -> bool:
        candidates = (host for host in self._known.values() if not host.refusal)
        for host in sorted(candidates, key=lambda host: -host.answered_at)[:_WITNESSES]:
            if self._answered_at <= since:
                await self._answers(host)
        return self._answered_at > since

    async def _read_robots(self, host: Host) -> None:
        host.refusal, body, spider = None, b"", self._spider
        try:
            response = await self.send(host, Request(f"{host.origin}/robots.txt"))
        except NotFetchedError as error:
            # RFC 9309: a file that is unavailable allows all; one that is unreachable, nothing.
            if error.reason is not Reason.TOO_MANY_REDIRECTS:
                host.refusal = error.reason, str(error)
        else:
            if may_pass(response.status):
                host.refusal = Reason.ROBOTS_UNREACHABLE, f"robots.txt answers {response.status}"
            elif await self.impostor_in(response) is Impostor.BOT_CHECK:
                host.refusal = Reason.IMPOSTOR, "robots.txt answers with a bot check"
            elif response.status < 300:
                body = response.body
        host.robots = await spider.parsed(len(body), Robots, host.origin, body)
        delay = host.robots.delay_seconds
        if delay > self._max_crawl_delay:
            host.refusal = Reason.ROBOTS, f"robots.txt asks for {delay:g} s between requests"
        elif delay > spider.delay:
            spider.gate.delays[server_of(host.origin)] = delay
            await spider.gate.count_turn(server_of(host.origin))  # For robots.txt itself.
        at_once = 1 if delay or spider.delay else UNDELAYED_REQUESTS_AT_ONCE
        host.queue = host.queue or asyncio.Semaphore(at_once)
        host.robots_expire_at = time.monotonic() + (_CLOSED_SECONDS if host.refusal else DAY)


def _close(host: Host, reason: Reason, detail: str) -> None:
    host.refusal, host.robots_expire_at = (reason, detail), time.monotonic() + _CLOSED_SECONDS


def _failure(answer: Response | FetchError) -> Failure | None:
    return answer.failure if isinstance(answer, FetchError) else None


def _has_failed(answer: Response | FetchError) -> bool:
    """Tell whether the request failed in a way that may pass."""
    return answer.transient if isinstance(answer, FetchError) else may_pass(answer.status)


def _is_sign_of_life(answer: Response | FetchError) -> bool:
    if isinstance(answer, FetchError):
        return answer.failure in (Failure.TOO_LARGE, Failure.TOO_MANY_REDIRECTS)
    return not may_pass(answer.status)


def _asks_for_time(answer: Response | FetchError) -> bool:
    if isinstance(answer, FetchError):
        return False
    return asks_for_pause(answer.status, "Retry-After" in answer.headers)
