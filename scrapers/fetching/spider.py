"""The base of every spider."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Generic, TypeVar

import scrapy
from scrapy.exceptions import NotSupported
from scrapy.http import Response

from scrapers.fetching.credentials import redact
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.guard import Guard
from scrapers.fetching.settings import FetchArguments, FetchSettings
from warehouse.hosts import take_turn
from warehouse.workspace import Workspace

Arguments = TypeVar("Arguments", bound=FetchArguments)
Report = Callable[[str, str], None]

PROGRESS_SECONDS = 5


class Spider(scrapy.Spider, Generic[Arguments]):
    """Set ``name`` and ``arguments_model``, and write ``run`` as plain asyncio around ``fetch``.

    Work lists live in the warehouse, where they survive a kill, so Scrapy's scheduler is not
    used. ``custom_settings`` overrides the base settings.
    """

    arguments_model: type[Arguments]

    def __init__(self, workspace: Workspace, arguments: Arguments, report: Report) -> None:
        super().__init__()
        self.workspace = workspace
        self.arguments = arguments
        settings = workspace.settings("fetching", FetchSettings)
        self.guard = Guard([*settings.allow_private, *arguments.allow_private])
        self.delay = settings.delay_for(arguments)
        # Longer delays that hosts ask for, such as a Crawl-delay.
        self.host_delays: dict[str, float] = {}
        self.task: asyncio.Task[Mapping[str, Any]] | None = None
        self._report = report
        self._reported_at = time.monotonic()

    async def run(self) -> Mapping[str, Any]:
        """Do the work and return a result that JSON can carry. A request to stop cancels it."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        # In a task of its own, because Scrapy would log its exception and report success.
        self.task = asyncio.create_task(self.run())
        await asyncio.wait([self.task])
        return
        yield

    async def fetch(self, request: scrapy.Request | str) -> Response:
        """The response, whatever its status, or a ``FetchError``. Nothing is retried.

        It waits for the host's turn and follows redirects. ``Request.meta`` takes
        ``dont_redirect``, ``download_timeout``, ``download_maxsize``; ``dont_retry``, which
        forbids even the repeat on a kept-alive connection that turns out to be closed; and
        ``wants_body``, a function of the content type that can leave the body unread.
        """
        assert self.crawler.engine
        try:
            request = scrapy.Request(request) if isinstance(request, str) else request
            return await self.crawler.engine.download_async(request)
        except (NotSupported, ValueError):
            raise FetchError(Failure.INVALID_URL, "the address is not an HTTP URL") from None

    async def wait_for_turn(self, host: str) -> None:
        """Keep the delay towards a host among all workers that share the warehouse."""
        if delay := max(self.delay, self.host_delays.get(host, 0)):
            await asyncio.sleep(await asyncio.to_thread(self._take_turn, host, delay) - time.time())

    def _take_turn(self, host: str, delay: float) -> float:
        with self.workspace.database.write() as connection:
            return take_turn(connection, host, delay, time.time())

    def say(self, message: str) -> None:
        self._report("info", redact(message))

    def warn(self, message: str) -> None:
        self._report("warning", redact(message))

    def progress(self, message: str) -> None:
        """Like ``say``, but dropped if the last one was only seconds ago."""
        if time.monotonic() - self._reported_at >= PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self.say(message)
