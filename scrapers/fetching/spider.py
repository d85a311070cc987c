"""The base of every spider."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import scrapy
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from nextpoll.holds import Manners
from scrapers.fetching.client import Client
from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.gate import Gate
from scrapers.fetching.guard import Guard, server_of
from scrapers.fetching.messages import Outgoing
from scrapers.fetching.proxies import Proxies
from scrapers.fetching.settings import FetchArguments
from warehouse.workspace import Workspace
from warehouse.writer import Writer

Arguments = TypeVar("Arguments", bound=FetchArguments)
Result = TypeVar("Result")
Report = Callable[[str, str], None]

PROGRESS_SECONDS = 5
MOST_WARNINGS = 50
# Smaller bodies are parsed sooner than a thread could take them over.
_PARSED_IN_PLACE_BYTES = 64 * 1024


class Spider(scrapy.Spider, Generic[Arguments]):
    """Set ``name`` and ``arguments_model``, and write ``run`` as plain asyncio around ``fetch``.

    Nothing slow may run on the event loop: reach the warehouse through ``writer``, and parse
    through ``parsed``. Work lists live in the warehouse, where they survive a kill, so Scrapy's
    scheduler is not used. ``custom_settings`` overrides the base settings.
    """

    arguments_model: type[Arguments]
    manners = Manners()

    def __init__(self, workspace: Workspace, arguments: Arguments, report: Report) -> None:
        super().__init__()
        self.workspace = workspace
        self.arguments = arguments
        settings = workspace.config.fetching
        self.guard = Guard([*settings.allow_private, *arguments.allow_private])
        self.delay = arguments.delay_under(settings)
        self.writer = Writer(workspace.database, self.progress)
        hosts = {server_of(f"//{name}"): own for name, own in settings.hosts.items()}
        delays = {k: own.delay_seconds for k, own in hosts.items() if own.delay_seconds is not None}
        self._agents = {name: own.user_agent for name, own in hosts.items() if own.user_agent}
        self._proxies = Proxies(os.environ)
        self.gate = Gate(self.writer, self.delay, self.clock, delays)
        self.host_delays = self.gate.delays
        self.task: asyncio.Task[Mapping[str, Any]] | None = None
        self._parser = ThreadPoolExecutor(1)
        self._report = report
        self._reported_at = time.monotonic()
        self._warnings: set[str] = set()

    async def run(self) -> Mapping[str, Any]:
        """Do the work and return a result that JSON can carry. A request to stop cancels it."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        self.client = Client(self.crawler, self.guard, self.gate, self._proxies, self._agents)
        # In a task of its own, because Scrapy would log its exception and report success.
        self.task = asyncio.create_task(self.run())
        await asyncio.wait([self.task])
        await self.client.close()
        await asyncio.to_thread(self.writer.close)
        self._parser.shutdown(wait=False, cancel_futures=True)
        return
        yield

    def clock(self) -> float:
        """Tell the time of holds, quotas and schedules."""
        return time.time()

    async def fetch(self, request: scrapy.Request | str) -> Response:
        """Return the response, whatever its status, or raise a ``FetchError``.

        It waits for the server's turn, keeps its holds as ``manners`` says, and follows
        redirects. Nothing is retried. ``Request.meta`` takes ``dont_redirect``, ``keep_method``,
        ``download_timeout``, ``download_maxsize``; ``dont_retry``, which forbids even the repeat
        on a kept-alive connection that turns out to be closed; ``wants_body``, a function of
        the content type that can leave the body unread; ``before_hop``, which is awaited with
        each address on the way; and a feed's ``secrets``.
        """
        assert self.crawler.engine
        try:
            outcome = scrapy.Request(request) if isinstance(request, str) else request
        except ValueError:
            raise FetchError(Failure.INVALID_URL, "the address is not an HTTP URL") from None
        middlewares = self.crawler.engine.downloader.middleware  # Those of ``custom_settings``.
        while True:
            answer = await middlewares.download_async(self._download, outcome)
            if isinstance(answer, Response):
                return answer
            outcome = answer

    async def _download(self, request: scrapy.Request) -> Response:
        meta = request.meta
        reply = await self.client.send(
            Outgoing(
                request.url,
                {str(name): value for name, value in request.headers.to_unicode_dict().items()},
                request.method,
                request.body,
                self.manners,
                follows_redirects=not meta.get("dont_redirect"),
                keeps_method=bool(meta.get("keep_method")),
                timeout_seconds=meta.get("download_timeout"),
                max_bytes=meta.get("download_maxsize"),
                only_once=bool(meta.get("dont_retry")),
                wants_body=meta.get("wants_body"),
                before_hop=meta.get("before_hop"),
                secrets=meta.get("secrets", ()),
            )
        )
        if reply.redirects:
            urls, statuses = map(list, zip(*reply.redirects, strict=True))
            hops = {"redirect_urls": urls, "redirect_reasons": statuses}
            request = request.replace(url=reply.url, meta=meta | hops)
        headers = Headers(reply.raw_headers)
        kind = responsetypes.from_args(headers=headers, url=reply.url, body=reply.body)
        return kind(reply.url, reply.status, headers, reply.body, request=request)

    async def parsed(self, size: int, parse: Callable[..., Result], *arguments: Any) -> Result:
        """Return ``parse(*arguments)``, called in a thread if the body has a large ``size``."""
        if size <= _PARSED_IN_PLACE_BYTES:
            return parse(*arguments)
        return await asyncio.wrap_future(self._parser.submit(parse, *arguments))

    async def wait_for_turn(self, host: str) -> None:
        """Take a turn at a server without sending anything."""
        await self.gate.count_turn(host)

    def say(self, message: str) -> None:
        self._report("info", redact(message))

    def warn(self, message: str) -> None:
        self._report("warning", redact(message))

    def warn_once(self, message: str) -> None:
        """Warn of each thing once, and of only so many, since thousands may fail together."""
        if message not in self._warnings and len(self._warnings) <= MOST_WARNINGS:
            self._warnings.add(message)
            is_last = len(self._warnings) > MOST_WARNINGS
            self.warn("There are more problems: see 'nextpoll status'." if is_last else message)

    def progress(self, message: str) -> None:
        """Say something, unless the last progress was reported only seconds ago."""
        if time.monotonic() - self._reported_at >= PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self.say(message)
