"""Asks for one URL and says what it turned out to be."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from scrapy import Request
from scrapy.http import Response
from w3lib.url import safe_url_string

from nextpoll.crawling.outcomes import Outcome, Reason
from nextpoll.crawling.traps import (
    TrapDetector,
    hints_not_found,
    says_not_found,
    text_without_address,
)
from nextpoll.crawling.visits import FrontierEntry, Visit
from nextpoll.webpages.documents import Document, TooDeeplyNestedError, is_document, read_document
from nextpoll.webpages.urls import canonical_url
from scrapers.crawling.hosts import Host, Hosts, NotFetchedError, headers_of
from scrapers.fetching.redirects import REDIRECT_STATUSES
from scrapers.fetching.settings import MEGABYTE
from scrapers.fetching.spider import Spider

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.1"
_REDIRECTS_IN_PLACE = 2
_RECENT_PAGES = 256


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
        try:
            async with self.hosts.turn(visit.url) as host:
                # Judged only now: the pages ahead in the queue may have shown the trap.
                is_linked = visit.entry.parent_number is not None
                if is_linked and (why := self._traps.verdict(visit.url)):
                    raise NotFetchedError(Reason.TRAP, why)
                await self._read(visit, host, await self._ask(visit, host))
        except NotFetchedError as error:
            visit.reason, visit.detail = error.reason, str(error)
        except TooDeeplyNestedError as error:
            visit.reason, visit.detail = Reason.TOO_LARGE, str(error)
        visit.at = int(time.time())
        return visit

    async def preview(self, url: str) -> Visit:
        """Return the visit at which a URL's redirects end, for a crawl that is about to begin.

        Nothing is stored. The crawl's own first visits to these URLs send no second request.
        """
        for _ in range(self.max_redirects + 1):
            visit = self._previews[url] = await self.make(Visit(FrontierEntry(-1, url), None))
            if not visit.redirect_url:
                break
            url = visit.redirect_url
        return visit

    async def document(self, url: str, body: bytes, headers: Mapping[str, str]) -> Document:
        return await self._parsed(len(body), read_document, url, body, headers)

    async def download(self, url: str, max_bytes: int | None = None) -> Response:
        """Fetch a file of any type. Each hop of a redirect is put to its host's robots.txt."""
        for _ in range(self.max_redirects + 1):
            async with self.hosts.turn(url) as host:
                meta = {"dont_redirect": True, "download_maxsize": max_bytes or self.max_page_bytes}
                response = await self.hosts.send(host, Request(url, meta=meta))
            if not (target := canonical_url(_location(response) or "", url)) or target == url:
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

    async def _ask(self, visit: Visit, host: Host) -> Response:
        validators = {}
        if visit.stored and visit.was_live:
            known = {
                "If-None-Match": visit.stored.etag,
                "If-Modified-Since": visit.stored.last_modified,
            }
            validators = {
                name: value for name, value in known.items() if value and value.isprintable()
            }
        url = visit.url
        for _ in range(_REDIRECTS_IN_PLACE + 1):
            response = await self.hosts.send(host, self._request(url, validators))
            location = _location(response)
            if location is None or canonical_url(location, visit.url) != visit.url:
                return response
            # The server insists on its own spelling: a session id, or an order of parameters.
            with contextlib.suppress(ValueError):
                url = safe_url_string(urljoin(url, location))
        raise NotFetchedError(Reason.TOO_MANY_REDIRECTS, "it redirects to itself")

    async def _read(self, visit: Visit, host: Host, response: Response) -> None:
        headers = headers_of(response)
        if location := _location(response):
            visit.redirect_url = canonical_url(location, visit.url)
        if not 200 <= response.status < 300:
            visit.outcome = Outcome.REDIRECT if visit.redirect_url else Outcome.ERROR
        elif not is_document(headers.get("content-type", ""), response.body):
            visit.outcome = Outcome.NOT_HTML
        else:
            document = visit.document = await self.document(visit.url, response.body, headers)
            visit.etag, visit.last_modified = headers.get("etag"), headers.get("last-modified")
            self._traps.observe(visit.url, document.text)
            if await self._is_soft_404(visit, document, host):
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
        if host.error_page is None and (repeated or hints_not_found(document)):
            host.error_page = asyncio.create_task(self._error_page(host))
        error_page = await asyncio.shield(host.error_page) if host.error_page else None
        return error_page is not None and error_page == text_without_address(visit.url, document)

    async def _error_page(self, host: Host) -> int | None:
        missing = await self._text_at(host, f"/{uuid.uuid4().hex}.html")
        # A host that sends its home page for any address has no error page, only duplicates.
        return None if missing is None or missing == await self._text_at(host, "/") else missing

    async def _text_at(self, host: Host, path: str) -> int | None:
        url = host.origin + path
        with contextlib.suppress(NotFetchedError, TooDeeplyNestedError):
            if host.robots.allows(url):
                response = await self.hosts.send(host, self._request(url, {}))
                if response.status == 200 and response.body:
                    return text_without_address(
                        url, await self.document(url, response.body, headers_of(response))
                    )
        return None


def _location(response: Response) -> str | None:
    if response.status not in REDIRECT_STATUSES or not (raw := response.headers.get("Location")):
        return None
    # Servers send the bytes of their own URLs, in whatever encoding.
    return "".join(chr(byte) if byte < 128 else f"%{byte:02X}" for byte in raw)
