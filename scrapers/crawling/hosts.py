"""Good manners towards each host: its robots.txt, its own queue, and patience with its faults."""

import asyncio
import contextlib
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from scrapy import Request
from scrapy.http import Response

from nextpoll.crawling.outcomes import Reason
from nextpoll.crawling.visits import may_pass
from nextpoll.times import DAY, MINUTE
from nextpoll.webpages.robots import Robots
from nextpoll.webpages.urls import host_of, origin_of
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.headers import retry_after
from scrapers.fetching.spider import Spider

REQUESTS_AT_ONCE = 96
REQUESTS_AT_ONCE_PER_HOST = 8  # Only with no delay; otherwise one.
RETRY_PAUSES_SECONDS = (0.5, 2)
MAX_RETRY_AFTER_SECONDS = 2 * MINUTE
FAILURES_IN_A_ROW = 10
_HOSTS_REMEMBERED = 2_000
_RETRY_REFUSING_HOST_SECONDS = 10 * MINUTE

_REASONS = {
    Failure.PRIVATE_ADDRESS: Reason.PRIVATE_ADDRESS,
    Failure.CERTIFICATE: Reason.CERTIFICATE,
    Failure.TIMEOUT: Reason.TIMEOUT,
    Failure.TOO_LARGE: Reason.TOO_LARGE,
    Failure.TOO_MANY_REDIRECTS: Reason.TOO_MANY_REDIRECTS,
}


class NotFetchedError(Exception):
    """The message is a clause for people."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(eq=False)
class Host:
    """One origin: robots.txt is per scheme, host and port."""

    origin: str
    robots: Robots
    queue: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    reading_robots: asyncio.Lock = field(default_factory=asyncio.Lock)
    robots_expire_at: float = 0.0
    # Why nothing is fetched from it until robots.txt is read again.
    refusal: tuple[Reason, str] | None = None
    paused_until: float = 0.0
    failures: int = 0
    # How it answers for a page that cannot exist, once it has been asked.
    error_page: "asyncio.Task[int | None] | None" = None


def headers_of(response: Response) -> dict[str, str]:
    """With lower-case names. The values of a repeated header are a line each."""
    return {
        name.decode("latin-1").lower(): b"\n".join(values).decode("latin-1")
        for name, values in response.headers.items()
    }


class Hosts:
    def __init__(self, spider: Spider[Any], max_crawl_delay: float) -> None:
        self._spider, self._max_crawl_delay = spider, max_crawl_delay
        self._known: OrderedDict[str, Host] = OrderedDict()
        self._connections = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def host_for(self, url: str) -> Host:
        """With its robots.txt read."""
        origin = origin_of(url)
        if origin not in self._known:
            self._known[origin] = Host(origin, Robots(origin))
            if len(self._known) > _HOSTS_REMEMBERED:
                self._known.popitem(last=False)
        self._known.move_to_end(origin)
        host = self._known[origin]
        if time.time() >= host.robots_expire_at:
            async with host.reading_robots:
                if time.time() >= host.robots_expire_at:
                    await self._read_robots(host)
        return host

    @contextlib.asynccontextmanager
    async def turn(self, url: str) -> AsyncIterator[Host]:
        """Wait in the host's queue, if robots.txt allows the URL."""
        host = await self.host_for(url)
        if not host.robots.allows(url):
            raise NotFetchedError(Reason.ROBOTS, "robots.txt disallows it")
        async with host.queue:
            if host.failures >= FAILURES_IN_A_ROW and not host.refusal:
                await self._check_pulse(host)
            if host.refusal:
                raise NotFetchedError(*host.refusal)
            yield host

    async def send(self, host: Host, request: Request) -> Response:
        """The response, after trying again where that may help."""
        for pause in (*RETRY_PAUSES_SECONDS, None):
            if (wait := host.paused_until - time.time()) > 0:
                await asyncio.sleep(wait)
            try:
                async with self._connections:
                    response = await self._spider.fetch(request)
            except FetchError as error:
                if pause is None or not error.transient or error.failure is Failure.TIMEOUT:
                    host.failures += error.transient
                    reason = _REASONS.get(error.failure, Reason.NETWORK)
                    raise NotFetchedError(reason, str(error)) from None
            else:
                busy = may_pass(response.status)
                if not busy or not self._heed_retry_after(host, response) or pause is None:
                    host.failures = host.failures + 1 if busy else 0
                    return response
            await asyncio.sleep(pause)
        raise AssertionError("The last attempt returns or raises.")

    def _heed_retry_after(self, host: Host, response: Response) -> bool:
        """Pause the host for as long as it asks. False if that is too long to wait."""
        now = time.time()
        until = retry_after(headers_of(response), now) or now
        if until - now <= MAX_RETRY_AFTER_SECONDS:
            host.paused_until = max(host.paused_until, until)
            return True
        host.refusal = Reason.HOST_FAILING, f"the host asks for a pause of {until - now:.0f} s"
        host.robots_expire_at = until
        return False

    async def _check_pulse(self, host: Host) -> None:
        """Tell a host that is down, or has had enough of us, from one with some broken pages."""
        host.failures = 0
        with contextlib.suppress(NotFetchedError):
            await self.send(host, Request(f"{host.origin}/robots.txt"))
        if host.failures:
            host.refusal = Reason.HOST_FAILING, f"{FAILURES_IN_A_ROW} requests in a row failed"
            host.robots_expire_at = time.time() + _RETRY_REFUSING_HOST_SECONDS

    async def _read_robots(self, host: Host) -> None:
        host.refusal, body = None, b""
        try:
            response = await self.send(host, Request(f"{host.origin}/robots.txt"))
        except NotFetchedError as error:
            # RFC 9309: a file that is unavailable allows all; one that is unreachable, nothing.
            if error.reason is not Reason.TOO_MANY_REDIRECTS:
                host.refusal = error.reason, str(error)
        else:
            if may_pass(response.status):
                host.refusal = Reason.ROBOTS_UNREACHABLE, f"robots.txt answers {response.status}"
            elif response.status < 300:
                body = response.body
        host.robots = Robots(host.origin, body)
        delay = host.robots.delay_seconds
        if delay > self._max_crawl_delay:
            host.refusal = Reason.ROBOTS, f"robots.txt asks for {delay:g} s between requests"
        elif delay > self._spider.delay:
            name = host_of(f"{host.origin}/")
            self._spider.host_delays[name] = delay
            await self._spider.wait_for_turn(name)  # The request for robots.txt counts too.
        if not host.robots_expire_at:
            at_once = 1 if delay or self._spider.delay else REQUESTS_AT_ONCE_PER_HOST
            host.queue = asyncio.Semaphore(at_once)
        lifetime = _RETRY_REFUSING_HOST_SECONDS if host.refusal else DAY
        host.robots_expire_at = max(host.robots_expire_at, time.time() + lifetime)
