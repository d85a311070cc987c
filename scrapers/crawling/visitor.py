"""Asks for one URL and says what it turned out to be."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.http import Response

from nextpoll.crawling.outcomes import Outcome, Reason
from nextpoll.crawling.traps import (
    TrapDetector,
    hints_not_found,
    says_not_found,
    text_without_address,
)
from nextpoll.crawling.visits import FrontierEntry, Visit
from nextpoll.webpages.documents import Document, TooDeeplyNestedError, is_document, read_document
from nextpoll.webpages.impostors import Impostor, impostor
from nextpoll.webpages.urls import canonical_url, linked_url, other_spelling
from scrapers.crawling.hosts import ErrorPage, Host, Hosts, NotFetchedError, headers_of
from scrapers.fetching.redirects import REDIRECT_STATUSES
from scrapers.fetching.settings import MEGABYTE
from scrapers.fetching.spider import Spider

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.1"
_REDIRECTS_IN_PLACE = 2
_RECENT_PAGES = 256
_FORBIDDING = (401, 403, 405, 406, 451)


class Visitor:
    """Makes visits and downloads for a spider, within the limits of ``nextpoll.toml``."""

    def __init__(self, spider: Spider[Any]) -> None:
        config = spider.workspace.config
        self.hosts = Hosts(spider, config.crawling.max_crawl_delay_seconds)
        self.max_page_bytes = int(config.crawling.max_page_megabytes * MEGABYTE)
        self.max_redirects = config.fetching.max_redirects
        self._parsed = spider.parsed
        self._traps = TrapDetector()
        self._recent_hashes: deque[int] = deque(maxlen=_RECENT_PAGES)
        self._previews: dict[str, Visit] = {}

    async def make(self, visit: Visit) -> Visit:
        """Return the visit, filled in. Nothing that one server does makes this raise."""
        if preview := self._previews.pop(visit.url, None):
            return replace(preview, entry=visit.entry)
        address = visit.entry.address or visit.url
        try:
            async with self.hosts.turn(address) as host:
                # Judged only now: the pages ahead in the queue may have shown the trap.
                is_linked = visit.entry.parent_number is not None
                if is_linked and (why := self._traps.verdict(visit.url)):
                    raise NotFetchedError(Reason.TRAP, why)
                await self._read(visit, host, await self._ask(visit, host, address))
        except NotFetchedError as error:
            visit.reason, visit.detail = error.reason, str(error)
        except TooDeeplyNestedError as error:
            visit.reason, visit.detail = Reason.TOO_LARGE, str(error)
        visit.at = int(time.time())
        return visit

    async def preview(self, url: str, address: str | None = None) -> Visit:
        """Return the visit at which a URL's redirects end, for a crawl that is about to begin.

        Nothing is stored. The crawl's own first visits to these URLs send no second request.
        """
        for _ in range(self.max_redirects + 1):
            entry = FrontierEntry(-1, url, address=address)
            visit = self._previews[url] = await self.make(Visit(entry, None))
            if not visit.redirect_url:
                break
            url, address = visit.redirect_url, visit.redirect_address
        return visit

    async def document(self, url: str, body: bytes, headers: Mapping[str, str]) -> Document:
        return await self._parsed(len(body), read_document, url, body, headers)

    async def download(self, url: str, max_bytes: int | None = None) -> Response:
        """Fetch a file of any type. Each hop of a redirect is put to its host's robots.txt.

        The URL must be spelled as it was linked.
        """
        for _ in range(self.max_redirects + 1):
            async with self.hosts.turn(url) as host:
                meta = {"dont_redirect": True, "download_maxsize": max_bytes or self.max_page_bytes}
                response = await self.hosts.send(host, Request(url, meta=meta))
            if not (target := linked_url(_location(response) or "", url)) or target == url:
                _refuse(await self.hosts.impostor_in(response))
                return response
            url = target
        raise NotFetchedError(Reason.TOO_MANY_REDIRECTS, "it redirects too many times")

    def _request(self, url: str, headers: Mapping[str, Any]) -> Request:
        meta = {
            "dont_redirect": True,
            "download_maxsize": self.max_page_bytes,
            "wants_body": is_document,
            "verbatim_url": True,  # It is escaped already.
        }
        return Request(url, headers={"Accept": _ACCEPT, **headers}, meta=meta)

    async def _ask(self, visit: Visit, host: Host, address: str) -> Response:
        validators = {}
        if visit.stored and visit.was_live:
            known = {
                "If-None-Match": visit.stored.etag,
                "If-Modified-Since": visit.stored.last_modified,
            }
            validators = {
                name: value for name, value in known.items() if value and value.isprintable()
            }
        url = host.address_to_ask(address) if visit.entry.address else address
        for _ in range(_REDIRECTS_IN_PLACE + 1):
            response = await self.hosts.send(host, self._request(url, validators))
            location = _location(response)
            if location is None or canonical_url(location, visit.url) != visit.url:
                return response
            # The server insists on its own spelling: a session id, or an order of parameters.
            url = linked_url(location, url) or url
            host.check_allowed(url)
        raise NotFetchedError(Reason.TOO_MANY_REDIRECTS, "it redirects to itself")

    async def _read(self, visit: Visit, host: Host, response: Response) -> None:
        headers = headers_of(response)
        if location := _location(response):
            visit.redirect_url = canonical_url(location, visit.url)
            visit.redirect_address = other_spelling(location, visit.url)
        if not 200 <= response.status < 300:
            _refuse(None if location else await self.hosts.impostor_in(response))
            if visit.was_live and response.status in _FORBIDDING:
                await self._refuse_a_wall(visit, host, response)
            visit.outcome = Outcome.REDIRECT if visit.redirect_url else Outcome.ERROR
        elif not is_document(headers.get("content-type", ""), response.body):
            _refuse(impostor(response.status, headers))
            visit.outcome = Outcome.NOT_HTML
        else:
            document = await self.document(visit.url, response.body, headers)
            _refuse(impostor(response.status, headers, document))
            is_soft_404 = await self._is_soft_404(visit, document, host)
            if visit.was_live and (is_soft_404 or document.noindex):
                await self._refuse_a_wall(visit, host, response)
            visit.document = document
            visit.etag, visit.last_modified = headers.get("etag"), headers.get("last-modified")
            self._traps.observe(visit.url, document.text)
            if is_soft_404:
                visit.outcome = Outcome.SOFT_404
            else:
                visit.outcome = Outcome.NOINDEX if document.noindex else Outcome.OK
                visit.links = document.links
        visit.status = response.status
        if visit.stored and visit.stored_page_stands:
            visit.outcome = visit.stored.outcome

    async def _is_soft_404(self, visit: Visit, document: Document, host: Host) -> bool:
        """Tell whether it says so, or is what the host sends for a page that cannot exist.

        That is asked once, and only of a host that has given cause.
        """
        if says_not_found(document):
            return True
        repeated = document.content_hash in self._recent_hashes
        self._recent_hashes.append(document.content_hash)
        if host.error_page is None and not (repeated or hints_not_found(document)):
            return False
        error_page = await self._error_page(host)
        # A host that sends its home page for any address has no error page, only duplicates.
        return error_page == ErrorPage(text_without_address(visit.url, document), is_home=False)

    async def _refuse_a_wall(self, visit: Visit, host: Host, response: Response) -> None:
        """Keep a stored page from being removed by a host that has one answer for everything.

        This catches the bot checks, bans and parked domains that no list of signs knows.
        """
        assert visit.stored
        if visit.stored.outcome != Outcome.NOINDEX:
            text = await self._text_of(visit.url, response)
            if text is not None and await self._error_page(host) == ErrorPage(text, is_home=True):
                raise NotFetchedError(Reason.IMPOSTOR, "its host answers every address alike")

    async def _error_page(self, host: Host) -> ErrorPage:
        async def ask() -> ErrorPage:
            if (missing := await self._text_at(host, f"/{uuid.uuid4().hex}.html")) is None:
                return ErrorPage()
            return ErrorPage(missing, is_home=missing == await self._text_at(host, "/"))

        host.error_page = host.error_page or asyncio.create_task(ask())
        return await asyncio.shield(host.error_page)

    async def _text_at(self, host: Host, path: str) -> int | None:
        url = host.origin + path
        with contextlib.suppress(NotFetchedError):
            host.check_allowed(url)
            return await self._text_of(url, await self.hosts.send(host, self._request(url, {})))
        return None

    async def _text_of(self, url: str, response: Response) -> int | None:
        if response.status in _FORBIDDING:  # Such pages often show a time or a number of their own.
            return response.status
        if response.status == 200 and response.body:
            with contextlib.suppress(TooDeeplyNestedError):
                document = await self.document(url, response.body, headers_of(response))
                return text_without_address(url, document)
        return None


def _refuse(kind: Impostor | None) -> None:
    if kind:
        raise NotFetchedError(Reason.IMPOSTOR, f"it answers with {kind}")


def _location(response: Response) -> str | None:
    if response.status not in REDIRECT_STATUSES or not (raw := response.headers.get("Location")):
        return None
    # Servers send the bytes of their own URLs, in whatever encoding.
    return "".join(chr(byte) if byte < 128 else f"%{byte:02X}" for byte in raw)
