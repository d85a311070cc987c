"""Fetches the pages that have a known answer and that a topic's crawl passed by."""

import asyncio
import contextlib

from nextpoll.crawling.outcomes import CrawlKind, Ending
from nextpoll.focus.pages import PageContent, read_page
from nextpoll.webpages.documents import TooDeeplyNestedError, is_document, read_document
from scrapers.crawling.hosts import NotFetchedError, headers_of
from scrapers.crawling.spider import CrawlSpider
from scrapers.fetching.settings import MEGABYTE
from scrapers.focus.arguments import FocusArguments
from warehouse.crawling.crawls import Crawl
from warehouse.focus import topics


class KnownPagesSpider(CrawlSpider[FocusArguments]):
    """They are kept as an artifact, so that an evaluation leaves the topic's pages as they are."""

    name = "known_pages"
    kind = CrawlKind.TOPIC
    arguments_model = FocusArguments

    def starts_new_pass(self, earlier: Crawl) -> bool:
        return False

    async def crawl(self) -> Ending:
        artifacts, name = self.workspace.artifacts, self.arguments.name
        found = topics.read_known_pages(artifacts, name)
        with self.workspace.database.read() as connection:
            seen = {page.url for page in found}
            seen |= topics.page_numbers(connection, self.crawl_key).keys()
            seen |= topics.redirects(connection, self.crawl_key).keys()
        wanted = [url for url in self.arguments.answers or () if url not in seen]
        wanted = [url for url in wanted if url in self.admission.scope]
        limit = int(self.workspace.config.crawling.max_page_megabytes * MEGABYTE)
        try:
            for start in range(0, len(wanted), self.batch_size):
                self.progress(f"Fetched {start:,} of {len(wanted):,} pages with known answers.")
                batch = wanted[start : start + self.batch_size]
                found += filter(None, await asyncio.gather(*(self._page(u, limit) for u in batch)))
        finally:
            topics.write_known_pages(artifacts, name, found)
        return Ending.EXHAUSTED

    async def _page(self, url: str, max_bytes: int) -> PageContent | None:
        with contextlib.suppress(NotFetchedError, TooDeeplyNestedError):
            response = await self.download(url, max_bytes)
            headers = headers_of(response)
            if response.status == 200 and is_document(headers.get("content-type", "")):
                return read_page(url, read_document(url, response.body, headers))
        return None
