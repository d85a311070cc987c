"""Finds a site's pages: by its sitemaps, else by a page called "Sitemap", else by its links."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nextpoll.crawling.outcomes import (
    LIVE_OUTCOMES,
    SEEN_CHANGES,
    CrawlKind,
    Ending,
    PageChange,
    UrlState,
)
from nextpoll.crawling.visits import FrontierEntry, StoredPage, Visit
from nextpoll.phrases.revisits import Hints, Revisits
from scrapers.crawling.spider import CrawlSpider, NoPageError
from scrapers.phrases.arguments import Discover, FoundBy, SiteArguments
from scrapers.phrases.sitemaps import SitemapWalk, looks_like_a_sitemap
from warehouse.crawling.crawls import Crawl
from warehouse.database import Connection
from warehouse.phrases import sites
from warehouse.phrases.index import change_times, indexed_urls

# The whole label: an article about sitemaps is none.
_SITEMAP_LABEL = re.compile(
    r"\W*(?:(?:html|xml)\W?)?(?:site\W?map\W*|seiten(?:übersicht|verzeichnis)|plan du site|"
    r"mapa del sitio|mappa del sito)+(?:html|xml)?\W*",
    re.IGNORECASE,
)


class SiteSpider(CrawlSpider[SiteArguments]):
    """Fetches all pages of one site.

    The checkpoint has ``found_by`` once discovery is over, and ``partial`` if a failure may have
    hidden pages that are still part of the site.
    """

    name = "site"
    kind = CrawlKind.SITE
    arguments_model = SiteArguments
    keeps_text = True
    following = False

    _revisits: Revisits

    def starts_new_pass(self, earlier: Crawl) -> bool:
        self._revisits = replace(self._revisits, last_pass_at=earlier.started_at)
        before = SiteArguments.model_validate(earlier.arguments)
        resumable = earlier.ending is None and "found_by" in earlier.checkpoint
        return not (resumable and self.arguments.reaches_the_same_pages(before))

    async def run(self) -> Mapping[str, Any]:
        self._site_key = (await self.writer.read(sites.site_named, self.arguments.name)).key
        self._revisits = Revisits(self.workspace.config.phrases, self.arguments.fetch)
        self._walk: SitemapWalk | None = None
        return {**await super().run(), "found_by": self.checkpoint["found_by"]}

    def restore_arguments(self, connection: Connection, earlier: Mapping[str, Any]) -> None:
        super().restore_arguments(connection, earlier)
        sites.update_site(connection, self._site_key, url=earlier["seeds"][0], arguments=earlier)

    async def crawl(self) -> Ending:
        if "found_by" in self.checkpoint:
            self.say(f"Resuming the crawl of {self.arguments.seeds[0]}")
        else:
            await self.writer.write(sites.forget_hints, self._site_key)
            walk = self._walk = SitemapWalk(self, self._site_key)
            found_by = await self._discover(walk)
            self.checkpoint |= {"found_by": found_by, "partial": not walk.complete}
            self._walk = None
            self.say(f"Finding pages by {found_by}.")
        self.following = self.checkpoint["found_by"] == FoundBy.LINKS
        ending = await self.drain()
        if self.checkpoint.get("partial"):
            # Each indexed page answers for itself, so that an outage empties no index.
            await self.write(self.enqueue, await self.writer.read(indexed_urls, self._site_key))
            ending = await self.drain()
        await self.require_a_page()
        return ending

    def is_due(self, entry: FrontierEntry, stored: StoredPage) -> bool:
        if self._walk and not self._walk.complete:
            return True  # Only asking shows whether more than the sitemap is down.
        with self.workspace.database.read() as connection:
            hints = sites.hints_for(connection, self._site_key, entry.url)
            changes = partial(change_times, connection, self.crawl_key, entry.number)
            return self._revisits.is_due(int(time.time()), stored, hints, changes)

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        sites.mark_fetched(
            connection, self._site_key, (v.url for v in visits if v.change in SEEN_CHANGES)
        )
        for visit in visits:
            if visit.redirect_url:
                self._pass_hints_on(connection, visit.url, visit.redirect_url)

    def _pass_hints_on(self, connection: Connection, source: str, target: str) -> None:
        def has_any(hints: Hints) -> bool:
            return bool(hints.changefreq or hints.modified_at)

        hints = sites.hints_for(connection, self._site_key, source)
        if has_any(hints) and not has_any(sites.hints_for(connection, self._site_key, target)):
            sites.store_hints(connection, self._site_key, {target: hints})

    async def _discover(self, walk: SitemapWalk) -> FoundBy:
        start, discover = self.arguments.seeds[0], self.arguments.discover
        if discover is not Discover.LINKS:
            await walk.search(start)
            if walk.listed:
                return FoundBy.SITEMAP
        home = await self._page_at(start)
        if home is None:
            raise await self.no_page_error()
        if discover is not Discover.LINKS:
            if home.url != start:
                await walk.search(home.url)
            if found_by := await self._follow_sitemap_link(home, walk):
                return found_by
        if discover is Discover.SITEMAP:
            if not walk.met_a_web_page:
                raise NoPageError(
                    f"Found no sitemap for {start}. Name one in robots.txt, or use --discover auto."
                )
            self.warn("The server sends a web page in place of a sitemap, so links are followed.")
        await self._queue_links(home)
        return FoundBy.LINKS

    async def _follow_sitemap_link(self, home: Visit, walk: SitemapWalk) -> FoundBy | None:
        for link in home.links:
            if walk.listed or not _SITEMAP_LABEL.fullmatch(link.anchor):
                continue
            if looks_like_a_sitemap(link.url):
                await walk.read([link.address or link.url])
            elif (page := await self._page_at(link.url, depth=1)) is None:
                walk.complete = False
            elif any(
                each.url != home.url and each.url in self.admission.scope for each in page.links
            ):
                await self._queue_links(page)
                return FoundBy.HTML_SITEMAP
        return FoundBy.SITEMAP if walk.listed else None

    async def _page_at(self, url: str, depth: int = 0) -> Visit | None:
        """Return the visit to the page that ``url`` leads to, if it leads to one."""
        while (entry := (await self.write(self.enqueue, [url], depth))[0]).state == UrlState.QUEUED:
            (visit,) = await self.visit([entry])
            if not visit.redirect_url or entry.redirects >= self.visitor.max_redirects:
                answered = visit.change is not PageChange.UNAVAILABLE
                return visit if answered and visit.outcome in LIVE_OUTCOMES else None
            url = visit.redirect_url
        return None

    async def _queue_links(self, page: Visit) -> None:
        await self.write(self.rescore, {link.url: -1.0 for link in page.links})
