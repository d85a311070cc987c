"""Finds a way to watch a site that has no feed: by a sitemap, or else by the links of a page."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

from nextpoll.feeds.listings import Listed, Reading, is_of_news
from nextpoll.webpages.robots import Robots
from nextpoll.webpages.urls import canonical_url, linked_url, origin_of, path_and_query
from scrapers.fetching.errors import FetchError
from scrapers.platforms.adapter import Call, CallError, Kind, Response
from scrapers.platforms.caller import Caller
from scrapers.platforms.ledger import Ticket
from scrapers.platforms.listings import ListingAdapter, ListingPage
from scrapers.platforms.web import NotAFeedError

_MOST_NAMED = 4
_CUSTOMARY = ("news-sitemap.xml", "sitemap.xml", "sitemap_index.xml", "wp-sitemap.xml")


@dataclass(frozen=True, slots=True)
class Feedless:
    """A source without a feed, and the ``documents`` that it showed at the first look."""

    url: str
    reading: Reading
    documents: Sequence[Listed] = ()

    @property
    def title(self) -> str | None:
        return self.documents[0].title if self.documents else None


class FeedlessSearch:
    """Looks at one source. ``secrets`` are its own, as the warehouse keeps them."""

    def __init__(self, caller: Caller, secrets: str | None, warn: Callable[[str], None]) -> None:
        self._caller, self._secrets, self._warn = caller, secrets, warn

    async def as_sitemap(self, url: str, response: Response) -> Feedless | None:
        """Return the source, if the response is a sitemap."""
        try:
            return await self._look(url, Reading.SITEMAP, response)
        except NotAFeedError:
            return None

    async def as_page(self, url: str, page: Response, selector: str | None) -> Feedless:
        return await self._by_links(url, page, selector, await self._robots(page))

    async def on_site(self, url: str, page: Response) -> Feedless:
        """Return the sitemap of the page's site, or else the page.

        A section of a site is not watched by the whole site's sitemap.
        """
        home, robots = canonical_url(page.url) or page.url, await self._robots(page)
        is_front_page = path_and_query(home) == ("/", "")
        named = sorted(robots.sitemaps, key=lambda each: not is_of_news(each))[:_MOST_NAMED]
        if is_front_page:
            places = [*named, *(urljoin(home, name) for name in _CUSTOMARY)]
        else:
            folder = f"{home.removesuffix('/')}/"
            places = [each for each in named if each.startswith(folder)]
            places += [f"{folder}sitemap.xml"] if "?" not in folder else []
        for place in dict.fromkeys(places):
            try:
                response = await self._get(place)
                is_there = response.status == 200 or place in named
                found = await self.as_sitemap(place, response) if is_there else None
            except (FetchError, CallError) as error:
                self._warn(f"Passed over {place}: {error}.")
                continue
            if found and (is_of_news(place) or any(each.entries for each in found.documents)):
                return found
        return await self._by_links(url, page, None, robots)

    async def _by_links(
        self, url: str, page: Response, selector: str | None, robots: Robots
    ) -> Feedless:
        if not robots.allows(linked_url(page.url) or page.url):
            raise CallError("it has no feed, and robots.txt does not allow the page to be read")
        with contextlib.suppress(NotAFeedError):
            found = await self._look(url, Reading.LINKS, page, selector)
            if found.documents[0].entries:
                return found
        raise NotAFeedError(
            "it is no feed, and no feed was found on its site, nor a sitemap or an article"
        )

    async def _robots(self, page: Response) -> Robots:
        origin = origin_of(canonical_url(page.url) or page.url)
        with contextlib.suppress(FetchError):
            if (response := await self._get(f"{origin}/robots.txt")).status == 200:
                return Robots(origin, response.body)
        return Robots(origin)

    async def _get(self, url: str) -> Response:
        ticket = _ticket(ListingAdapter(Reading.SITEMAP), Call(Kind.TIMELINE, url))
        return await self._caller.send(ticket, self._secrets)

    async def _look(
        self, url: str, reading: Reading, first: Response | None, selector: str | None = None
    ) -> Feedless:
        adapter, documents = ListingAdapter(reading, selector), []
        call: Call | None = Call(Kind.TIMELINE, url)
        while call:
            ticket = _ticket(adapter, call)
            response, first = first or await self._caller.send(ticket, self._secrets), None
            page = await self._caller.parse(ticket, response)
            if not isinstance(page, ListingPage):
                raise CallError(f"the server answered {response.status}")
            documents.append(page.listed)
            call = page.next
        return Feedless(url, reading, documents)


def _ticket(adapter: ListingAdapter, call: Call) -> Ticket:
    return Ticket(adapter, call, time.time())
