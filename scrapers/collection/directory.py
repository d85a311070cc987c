"""Walks a web directory. Any link below its start is a category, whatever the page looks like."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from scrapy.http import Response

from nextpoll.errors import NextpollError
from nextpoll.keywords import category_path
from nextpoll.times import MINUTE, iso
from nextpoll.websample.documents import TooDeeplyNestedError, is_document, read_document
from nextpoll.websample.robots import Robots
from nextpoll.websample.urls import canonical_url, origin_of
from scrapers.collection.settings import DirectoryArguments
from scrapers.fetching.errors import FetchError
from scrapers.fetching.headers import retry_after
from scrapers.fetching.spider import Spider
from warehouse import keywords
from warehouse.keywords import Category
from warehouse.tasks import State

PAGES_AT_ONCE = 8
RETRY_SECONDS = (0.5, 2, 8)
LONGEST_PAUSE_SECONDS = 15 * MINUTE


class _UnavailableError(Exception):
    """The page could not be had now."""


class DirectorySpider(Spider[DirectoryArguments]):
    name = "directory"
    arguments_model = DirectoryArguments

    async def run(self) -> Mapping[str, Any]:
        arguments, database = self.arguments, self.workspace.database
        self.guard.allow([arguments.url])
        self._resume_at = 0.0
        self._start, self._robots = await self._open(arguments.url)
        with database.write() as connection:
            keywords.begin_walk(connection, arguments.dataset, arguments.url, arguments.rescan)
            visited = keywords.count_categories(connection, arguments.dataset)[State.DONE]
        at_once = 1 if self.delay or self._robots.delay_seconds else PAGES_AT_ONCE
        while (room := min(at_once, arguments.max_pages - visited)) > 0:
            with database.read() as connection:
                batch = keywords.waiting_categories(
                    connection, arguments.dataset, arguments.max_depth, room
                )
            if not batch:
                break
            await asyncio.gather(*map(self._visit, batch))
            visited += len(batch)
            self.progress(f"{visited:,} categories visited.")
        return {}

    async def _open(self, url: str) -> tuple[str, Robots]:
        """Where the directory starts, after redirects, and the rules of that site."""
        try:
            robots = await self._rules(url)
            if not robots.allows(url):
                raise NextpollError(f"The site's robots.txt forbids {url}. Use another directory.")
            response = await self._get(url)
            if response.status != 200:
                raise _UnavailableError(f"the server answered {response.status}")
            start = canonical_url(response.url) or url
            return start, robots if origin_of(start) == origin_of(url) else await self._rules(start)
        except _UnavailableError as error:
            raise NextpollError(f"Cannot read {url}: {error}. Check the address.") from None

    async def _rules(self, url: str) -> Robots:
        response = await self._get(f"{origin_of(url)}/robots.txt")
        return Robots(origin_of(url), response.body if response.status == 200 else b"")

    async def _visit(self, category: Category) -> None:
        found, state = [], State.DONE
        try:
            if self._robots.allows(category.url):
                await asyncio.sleep(self._robots.delay_seconds)
                found = self._categories_on(await self._get(category.url), category.depth + 1)
        except (_UnavailableError, TooDeeplyNestedError) as error:
            self.warn(f"Cannot read {category.url}: {error}.")
            state = State.FAILED
        with self.workspace.database.write() as connection:
            keywords.add_categories(connection, self.arguments.dataset, found)
            keywords.mark_category(connection, self.arguments.dataset, category.path, state)

    def _categories_on(self, response: Response, depth: int) -> list[Category]:
        content_type = _headers(response).get("content-type", "")
        url = canonical_url(response.url)
        if response.status != 200 or not url or not is_document(content_type, response.body):
            return []
        links = read_document(url, response.body, {"content-type": content_type}).links
        return [
            Category(path, link.url.partition("?")[0], depth)
            for link in links
            if (path := category_path(link.url, self._start))
        ]

    async def _get(self, url: str) -> Response:
        """A response that trying again would not change."""
        for pause in (0, *RETRY_SECONDS):
            await asyncio.sleep(max(pause, self._resume_at - time.time()))
            try:
                response = await self.fetch(url)
            except FetchError as error:
                why = str(error)
                if error.transient:
                    continue
                break
            if response.status < 500 and response.status not in (408, 429):
                return response
            why = f"the server answered {response.status}"
            self._resume_at = max(
                self._resume_at, retry_after(_headers(response), time.time()) or 0
            )
            if self._resume_at - time.time() > LONGEST_PAUSE_SECONDS:
                raise NextpollError(
                    f"{origin_of(url)} asks for a pause until {iso(self._resume_at)}. "
                    "Run the command again then, and it resumes."
                )
        raise _UnavailableError(why)


def _headers(response: Response) -> dict[str, str]:
    return {str(name).lower(): value for name, value in response.headers.to_unicode_dict().items()}
