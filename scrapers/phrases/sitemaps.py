"""Walks a site's sitemaps and puts their pages in the frontier."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator
from urllib.parse import urljoin

from nextpoll.crawling.outcomes import Reason
from nextpoll.statuses import may_pass
from nextpoll.webpages.sitemaps import (
    MAX_BYTES,
    Listing,
    NotASitemapError,
    SitemapError,
    read_sitemap,
)
from nextpoll.webpages.urls import canonical_url, host_of, linked_url, other_spelling
from scrapers.crawling.hosts import NotFetchedError
from scrapers.crawling.spider import CrawlSpider
from scrapers.phrases.arguments import SiteArguments
from warehouse.phrases.sites import store_hints

MAX_SITEMAPS = 100_000
MAX_NESTING = 10
MAX_URLS = 10_000_000

_USUAL_PLACES = ("sitemap.xml", "/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml")
_BATCH = 2000


def looks_like_a_sitemap(url: str) -> bool:
    return url.lower().endswith((".xml", ".xml.gz", ".txt"))


class SitemapWalk:
    """Reads a site's sitemaps. A broken one is a warning, and leaves the walk not ``complete``."""

    def __init__(self, spider: CrawlSpider[SiteArguments], site_key: int) -> None:
        self.listed = 0
        self.complete = True
        self.met_a_web_page = False
        self._spider, self._site_key = spider, site_key
        self._seen: set[str] = set()
        self._foreign_url: str | None = None
        # Reasons for which a guess fails without a warning: robots.txt, and those given already.
        self._no_news = {Reason.ROBOTS}

    async def search(self, home: str) -> None:
        """Read the sitemaps that robots.txt names, or else the first in a usual place."""
        if looks_like_a_sitemap(home):
            await self.read([home])
        if not self.listed:
            await self.read((await self._spider.robots_for(home)).sitemaps)
        for place in _USUAL_PLACES:
            if not self.listed:
                await self.read([urljoin(home, place)], guessed=True)
        if self._foreign_url:
            self._spider.warn(
                f"Sitemaps list pages out of scope, such as on {host_of(self._foreign_url)}. "
                "They are left out; --scope can take them in."
            )
            self._foreign_url = None

    async def read(self, urls: Iterable[str], guessed: bool = False) -> None:
        """Read these sitemaps and all that they list, each once."""
        queue = deque((url, 0) for url in self._unseen(urls))
        while queue:
            url, depth = queue.popleft()
            if self.listed >= (self._spider.arguments.max_pages or MAX_URLS):
                self._miss(url, "was not read, nor those after it: enough pages are listed")
                return
            if depth > MAX_NESTING:
                self._miss(url, f"is nested more than {MAX_NESTING} deep")
                continue
            self._spider.progress(f"Reading {url}; {self.listed:,} pages listed so far.")
            nested = await self._read_one(url, guessed and not depth)
            queue.extend((each, depth + 1) for each in self._unseen(nested))

    def _unseen(self, urls: Iterable[str]) -> Iterable[str]:
        for url in urls:
            if len(self._seen) == MAX_SITEMAPS:
                self._miss(url, f"is one of more than {MAX_SITEMAPS:,}, and was not read")
                return
            if url not in self._seen:
                self._seen.add(url)
                yield url

    async def _read_one(self, url: str, guessed: bool) -> list[str]:
        """Queue its pages, and return the sitemaps that it lists."""
        nested: list[str] = []
        try:
            response = await self._spider.download(url, MAX_BYTES)
            if response.status != 200:
                if may_pass(response.status) or not guessed:
                    self._miss(url, f"answers {response.status}")
                return []
            listings, is_over = read_sitemap(response.body), False
            while not is_over:
                pages: dict[str, Listing] = {}
                try:
                    is_over = await asyncio.to_thread(self._sort, url, listings, pages, nested)
                finally:  # What was read before a fault counts.
                    await self._spider.write(self._queue, url, dict(pages))
                    self.listed += len(pages)
        except NotFetchedError as error:
            if not guessed or error.reason not in self._no_news:
                self._no_news.add(error.reason)
                self._miss(url, f"was not read: {error}")
        except NotASitemapError as error:
            self.met_a_web_page = True
            if not guessed:
                self._miss(url, str(error))
        except SitemapError as error:
            self._miss(url, str(error))
        return nested

    def _sort(
        self, url: str, listings: Iterator[Listing], pages: dict[str, Listing], nested: list[str]
    ) -> bool:
        """Sort a batch of listings into pages and sitemaps, and say whether it was the last."""
        for listing in listings:
            if (target := canonical_url(listing.url, url)) is None:
                continue
            if listing.is_sitemap:
                nested.append(linked_url(listing.url, url) or target)
            elif target in self._spider.admission.scope:
                pages[target] = listing
            else:
                self._foreign_url = target
            if len(pages) == _BATCH:
                return False
        return True

    def _queue(self, sitemap: str, pages: dict[str, Listing]) -> None:
        with self._spider.writing() as connection:
            store_hints(connection, self._site_key, pages)
            self._spider.enqueue({url: other_spelling(pages[url].url, sitemap) for url in pages})

    def _miss(self, url: str, why: str) -> None:
        self.complete = False
        self._spider.warn(f"The sitemap {url} {why}.")
