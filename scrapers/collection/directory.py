"""Walks a web directory. Any link below its start is a category, whatever the page looks like."""

import time
from collections.abc import Sequence

from scrapy.http import Response

from nextpoll.collection.keywords import category_path
from nextpoll.crawling.admission import on_one_level
from nextpoll.crawling.outcomes import CrawlKind, Ending, Outcome, Reason
from nextpoll.crawling.visits import FrontierEntry, Visit
from nextpoll.errors import NextpollError
from nextpoll.webpages.documents import TooDeeplyNestedError, is_document
from nextpoll.webpages.urls import canonical_url
from scrapers.collection.options import DirectoryArguments
from scrapers.crawling.hosts import NotFetchedError, headers_of
from scrapers.crawling.spider import CrawlSpider
from warehouse.collection import keywords
from warehouse.crawling.crawls import Crawl, clear_crawl
from warehouse.database import Connection


class DirectorySpider(CrawlSpider[DirectoryArguments]):
    """Crawls one URL for each category, the shallowest first, and keeps nothing of the pages."""

    name = "directory"
    kind = CrawlKind.DIRECTORY
    arguments_model = DirectoryArguments

    _start: str | None = None

    def replaces(self, connection: Connection, earlier: Crawl) -> bool:
        stored = keywords.directory_start(connection, earlier.name)
        return self.arguments.rescan or stored != self.arguments.seeds[0]

    def holds_pages(self, connection: Connection) -> bool:
        return keywords.directory_start(connection, self.arguments.name) is not None

    async def try_seeds(self) -> None:
        if not await self._categories_on(await self._open_start()):
            raise NextpollError(
                f"{self.arguments.seeds[0]} links to no category below itself, so the stored walk "
                "stays as it was. Check the address."
            )

    def clear(self, connection: Connection) -> None:
        clear_crawl(connection, self.crawl_key)
        keywords.clear_categories(connection, self.arguments.name)

    def starts_new_pass(self, earlier: Crawl) -> bool:
        return False

    async def crawl(self) -> Ending:
        if self._start is None:
            await self._open_start()
        self._found: dict[str, dict[str, str]] = {}
        await self.write(self._add, {"": self.arguments.seeds[0]}, 0)
        self.pages_fetched = (
            await self.writer.read(keywords.progress_of, self.arguments.name)
        ).read
        ending = await self.drain()
        progress = await self.writer.read(keywords.progress_of, self.arguments.name)
        if progress.failed > progress.read:
            raise NextpollError(
                f"{progress.failed:,} categories of {self._start} could not be read, and only "
                f"{progress.read:,} could. Run it again later, and it resumes."
            )
        return ending

    def next_entries(self, room: int) -> list[FrontierEntry]:
        for stored in [url for url in list(self._found) if url not in self.frontier.out]:
            del self._found[stored]
        entries = on_one_level(super().next_entries(room), self.frontier.out.values())
        return [entry for entry in entries if entry.depth <= self.arguments.max_depth]

    async def make(self, visit: Visit) -> Visit:
        try:
            response = await self.visitor.download(visit.url)
            if response.status not in (200, 404, 410):
                raise NotFetchedError(Reason.HOST_FAILING, f"the server answered {response.status}")
            self._found[visit.url] = await self._categories_on(response)
            visit.status = response.status
            visit.outcome = Outcome.OK if response.status == 200 else Outcome.ERROR
        except NotFetchedError as error:
            visit.reason, visit.detail = error.reason, str(error)
            if error.reason is not Reason.ROBOTS:
                self.warn_once(f"Cannot read {visit.url}: {error}.")
        visit.at = int(time.time())
        return visit

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        for visit in visits:
            if not visit.reason:
                self._add(self._found[visit.url], visit.entry.depth + 1)

    def _add(self, found: dict[str, str], depth: int) -> None:
        with self.writing() as connection:
            new = keywords.add_categories(connection, self.arguments.name, found)
            for url in new:
                self.admission.scope.add_seed(url)  # The start may have moved to another host.
            self.enqueue(new, depth, -depth)

    async def _open_start(self) -> Response:
        """Fetch the start page, and note where it lies after redirects."""
        (url,) = self.arguments.seeds
        try:
            response = await self.visitor.download(url)
        except NotFetchedError as error:
            why = str(error)
        else:
            if response.status == 200:
                self._start = canonical_url(response.url) or url
                return response
            why = f"the server answered {response.status}"
        raise NextpollError(f"Cannot read {url}: {why}. Check the address, or try again later.")

    async def _categories_on(self, response: Response) -> dict[str, str]:
        """Return the URL of each category that a page links to, by its path."""
        url, headers = canonical_url(response.url), headers_of(response)
        is_page = is_document(headers.get("content-type", ""), response.body)
        if response.status != 200 or not url or not is_page:
            return {}
        try:
            links = (await self.visitor.document(url, response.body, headers)).links
        except TooDeeplyNestedError as error:
            self.warn_once(f"Cannot read {url}: {error}.")
            return {}
        urls = sorted((link.url.partition("?")[0] for link in links), reverse=True)
        return {path: each for each in urls if (path := category_path(each, self._start or url))}
