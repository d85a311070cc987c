"""Fetches the pages that have a known answer and that a topic's crawl passed by."""

import asyncio
from collections.abc import Mapping
from typing import Any

from nextpoll.crawling.outcomes import PASSING_REASONS
from nextpoll.crawling.scope import Scope
from nextpoll.errors import NextpollError
from nextpoll.focus.pages import PageContent, read_page
from nextpoll.statuses import may_pass
from nextpoll.webpages.documents import TooDeeplyNestedError, is_document
from scrapers.crawling.hosts import NotFetchedError, headers_of
from scrapers.crawling.visitor import Visitor
from scrapers.fetching.spider import Spider
from scrapers.focus.arguments import FocusArguments
from warehouse.database import Connection
from warehouse.focus import topics

_AT_ONCE = 64


class KnownPagesSpider(Spider[FocusArguments]):
    """Keeps the pages as an artifact, so that an evaluation changes nothing about its topic."""

    name = "known_pages"
    arguments_model = FocusArguments

    async def run(self) -> Mapping[str, Any]:
        artifacts, name = self.workspace.artifacts, self.arguments.name
        self.guard.allow(self.arguments.seeds)
        self._visitor = Visitor(self)
        self._failures: list[str] = []
        found = await asyncio.to_thread(topics.read_known_pages, artifacts, name)
        wanted = await self.writer.read(self._wanted, {page.url for page in found})
        try:
            for start in range(0, len(wanted), _AT_ONCE):
                self.progress(f"Fetched {start:,} of {len(wanted):,} pages with known answers.")
                pages = await asyncio.gather(*map(self._page, wanted[start : start + _AT_ONCE]))
                found += filter(None, pages)
        finally:
            await asyncio.to_thread(topics.write_known_pages, artifacts, name, found)
        if len(self._failures) > len(self.arguments.answers or ()) // 10:
            raise NextpollError(
                f"{len(self._failures):,} pages with known answers could not be fetched, so the "
                f"figures would mislead. {self._failures[0]}. Try again later."
            )
        return {}

    def _wanted(self, connection: Connection, fetched: set[str]) -> list[str]:
        arguments = self.arguments
        topic = topics.topic_named(connection, arguments.name)
        scope = Scope(arguments.scope, [*arguments.seeds, *topic.checkpoint.get("moved_seeds", ())])
        seen = {
            *topics.page_numbers(connection, topic.key),
            *topics.redirects(connection, topic.key),
        }
        unseen = (url for url in arguments.answers or () if url not in seen and url not in fetched)
        return [url for url in unseen if url in scope]

    async def _page(self, url: str) -> PageContent | None:
        try:
            response = await self._visitor.download(url)
            if may_pass(response.status):
                self._failures.append(f"{url}: it answers {response.status}")
            headers = headers_of(response)
            if response.status == 200 and is_document(headers.get("content-type", "")):
                document = await self._visitor.document(url, response.body, headers)
                return await self.parsed(len(response.body), read_page, url, document)
        except NotFetchedError as error:
            if error.reason in PASSING_REASONS:
                self._failures.append(f"{url}: {error}")
        except TooDeeplyNestedError:
            pass
        return None
