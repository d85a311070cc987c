"""Walks a web directory. Any link below its start is a category, whatever the page looks like."""

import asyncio
from collections.abc import Mapping
from typing import Any

from scrapy.http import Response

from nextpoll.collection.keywords import category_path
from nextpoll.crawling.outcomes import Reason
from nextpoll.errors import NextpollError
from nextpoll.webpages.documents import TooDeeplyNestedError, is_document, read_document
from nextpoll.webpages.urls import canonical_url
from scrapers.collection.settings import DirectoryArguments
from scrapers.crawling.hosts import REQUESTS_AT_ONCE_PER_HOST, Hosts, NotFetchedError, headers_of
from scrapers.crawling.visitor import Visitor
from scrapers.fetching.settings import MEGABYTE
from scrapers.fetching.spider import Spider
from warehouse.collection import keywords
from warehouse.collection.keywords import Category
from warehouse.collection.tasks import State

_HOST_IS_CLOSED = (Reason.HOST_FAILING, Reason.ROBOTS_UNREACHABLE)


class DirectorySpider(Spider[DirectoryArguments]):
    """It has a crawl's manners, and a frontier of its own: the categories."""

    name = "directory"
    arguments_model = DirectoryArguments

    async def run(self) -> Mapping[str, Any]:
        arguments, database = self.arguments, self.workspace.database
        self.guard.allow([arguments.url])
        settings = self.workspace.config.crawling
        self._max_bytes = int(settings.max_page_megabytes * MEGABYTE)
        hosts = Hosts(self, settings.max_crawl_delay_seconds)
        self._visitor = Visitor(hosts, self._max_bytes, self.settings.getint("REDIRECT_MAX_TIMES"))
        self._start = await self._open(arguments.url)
        with database.write() as connection:
            keywords.begin_walk(connection, arguments.dataset, arguments.url, arguments.rescan)
            visited = keywords.count_categories(connection, arguments.dataset)[State.DONE]
        while (room := min(REQUESTS_AT_ONCE_PER_HOST, arguments.max_pages - visited)) > 0:
            with database.read() as connection:
                batch = keywords.waiting_categories(
                    connection, arguments.dataset, arguments.max_depth, room
                )
            if not batch:
                break
            if closed := next(filter(None, await asyncio.gather(*map(self._visit, batch))), None):
                raise NextpollError(
                    f"The walk of {arguments.url} stopped: {closed}. "
                    "Run the command again later, and it resumes."
                )
            visited += len(batch)
            self.progress(f"{visited:,} categories visited.")
        return {}

    async def _open(self, url: str) -> str:
        """Where the directory starts, after redirects."""
        try:
            response = await self._visitor.download(url, self._max_bytes)
        except NotFetchedError as error:
            why = str(error)
        else:
            if response.status == 200:
                return canonical_url(response.url) or url
            why = f"the server answered {response.status}"
        raise NextpollError(f"Cannot read {url}: {why}. Check the address, or use another.")

    async def _visit(self, category: Category) -> str | None:
        """Returns why the host takes no more requests, if it does not."""
        found, why = [], None
        try:
            response = await self._visitor.download(category.url, self._max_bytes)
            if response.status == 200:
                found = self._categories_on(response, category.depth + 1)
            elif response.status not in (404, 410):
                why = f"the server answered {response.status}"
        except NotFetchedError as error:
            if error.reason in _HOST_IS_CLOSED:
                return str(error)
            why = None if error.reason is Reason.ROBOTS else str(error)
        except TooDeeplyNestedError as error:
            why = str(error)
        if why:
            self.warn(f"Cannot read {category.url}: {why}.")
        with self.workspace.database.write() as connection:
            keywords.add_categories(connection, self.arguments.dataset, found)
            state = State.FAILED if why else State.DONE
            keywords.mark_category(connection, self.arguments.dataset, category.path, state)
        return None

    def _categories_on(self, response: Response, depth: int) -> list[Category]:
        content_type = headers_of(response).get("content-type", "")
        url = canonical_url(response.url)
        if not url or not is_document(content_type, response.body):
            return []
        links = read_document(url, response.body, {"content-type": content_type}).links
        return [
            Category(path, link.url.partition("?")[0], depth)
            for link in links
            if (path := category_path(link.url, self._start))
        ]
