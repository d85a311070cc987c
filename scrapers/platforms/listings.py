"""Sites without a feed: a sitemap, or the links of a page. A source is its URL."""

import json
from dataclasses import dataclass, replace

from nextpoll.feeds.feed import Feed
from nextpoll.feeds.listings import (
    MOST_SITEMAPS,
    Listed,
    Reading,
    likeliest_sitemaps,
    listed_in_sitemap,
    listed_on_page,
)
from nextpoll.feeds.markup import UnreadableError, WrongKindError
from nextpoll.webpages.impostors import impostor_in
from nextpoll.webpages.urls import canonical_url
from scrapers.platforms.adapter import Call, CallError, Page, Request, Response
from scrapers.platforms.web import NotAFeedError, WebAdapter, WebPage, check_status, validator

_ACCEPT = {Reading.SITEMAP: "application/xml, */*;q=0.5", Reading.LINKS: "text/html, */*;q=0.5"}


@dataclass(frozen=True, kw_only=True)
class ListingPage(WebPage):
    """A document of such a site. The ingest decides which of its entries are posts."""

    listed: Listed


class ListingAdapter(WebAdapter):
    """Reads a page, a sitemap, or an index and then the likeliest of its sitemaps.

    A cursor holds how many sitemaps may still be read and the addresses that wait, and
    ``since_id`` the newest time in the index at the last poll.
    """

    needs_stored_posts = False

    def __init__(self, reading: Reading, selector: str | None = None) -> None:
        self._reading, self._selector = reading, selector

    def request(self, call: Call) -> Request:
        plain = super().request(call)
        url = json.loads(call.cursor)[1] if call.cursor else call.subject
        return Request(url, {**plain.headers, "Accept": _ACCEPT[self._reading]})

    def parse(self, call: Call, response: Response) -> Page:
        if not call.cursor and response.status in (304, 410):
            return super().parse(call, response)
        left, name, *waiting = json.loads(call.cursor or f'[{MOST_SITEMAPS + 1}, "sitemap"]')
        is_missing = response.status in (404, 410) and call.cursor
        listed = Listed(f"missing {name}", "", []) if is_missing else self._read(name, response)
        since = int(call.since_id or 0)
        likeliest = likeliest_sitemaps(listed.sitemaps)
        waiting += [each.url for each in likeliest if (each.modified_at or since) >= since]
        following = replace(call, cursor=json.dumps([left - 1, *waiting]))
        page = ListingPage(listed=listed, next=following if waiting and left > 1 else None)
        if call.cursor:
            return page
        # An index that has not changed says nothing of its sitemaps.
        etag, last_modified = (
            None if listed.sitemaps else validator(response, header)
            for header in ("etag", "last-modified")
        )
        newest = min(max((s.modified_at or 0 for s in likeliest), default=0), response.received_at)
        return replace(
            page,
            feed=Feed([]),
            title=listed.title,
            source=response.moved_to,
            etag=etag,
            last_modified=last_modified,
            since_id=str(int(newest)) if listed.sitemaps else None,
        )

    def _read(self, name: str, response: Response) -> Listed:
        check_status(response)
        url = canonical_url(response.url) or response.url
        what = "the page" if self._reading is Reading.LINKS else "the sitemap"
        what += f" {name}" if "://" in name else ""
        try:
            if self._reading is Reading.LINKS:
                return listed_on_page(url, response.body, response.headers, self._selector)
            return listed_in_sitemap(name, url, response.body)
        except WrongKindError as error:
            if kind := impostor_in(url, response.status, response.headers, response.body):
                raise CallError(f"{what} answers with {kind}") from None
            raise NotAFeedError(f"{what} was refused: {error}") from None
        except UnreadableError as error:
            raise CallError(f"{what} was refused: {error}") from None
