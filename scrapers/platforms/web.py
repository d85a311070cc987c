"""RSS, Atom and JSON Feed. A feed's source is its URL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from nextpoll.collection.accounts import Comment
from nextpoll.feeds.discovery import forwarding_address
from nextpoll.feeds.feed import Feed, absolute_url
from nextpoll.feeds.identity import identify
from nextpoll.feeds.markup import UnreadableError, WrongKindError
from nextpoll.feeds.parsing import parse_feed
from nextpoll.posts import FeedState, Post
from nextpoll.statuses import asks_for_pause, may_pass
from nextpoll.webpages.impostors import impostor_in
from scrapers.fetching.headers import cache_lifetime, retry_after
from scrapers.platforms.adapter import (
    Adapter,
    Call,
    CallError,
    Kind,
    Page,
    Request,
    Response,
    TemporaryError,
    ThrottledError,
)

_ACCEPT = (
    "application/atom+xml, application/rss+xml, application/feed+json, "
    "application/xml;q=0.9, */*;q=0.5"
)
_UNSTATED_PAUSE_SECONDS = 60
_UNFOLLOWED = "It names {} as its new address, but no other feed could be read there."
_LINK = re.compile(r'<([^<>]*)>[^<>]*?\brel="?([\w -]+)')
_PAGED = re.compile(r"(?:^|&)paged=(\d{1,9})")
_SENDABLE = re.compile(r"[ -~]{1,1000}")


class NotAFeedError(CallError):
    """The address holds something else, such as a web page."""


@dataclass(frozen=True, kw_only=True)
class WebPage(Page):
    """A page of a web feed. ``feed`` is absent when the server said that nothing changed."""

    feed: Feed | None = None
    fresh_seconds: int = 0
    hub_url: str | None = None
    topic_url: str | None = None


class WebAdapter(Adapter):
    platform = "web"
    page_size = 50
    needs_stored_posts = True

    def request(self, call: Call) -> Request:
        conditions = {"If-None-Match": call.etag, "If-Modified-Since": call.last_modified}
        sent = {name: value for name, value in conditions.items() if value and not call.cursor}
        return Request(call.cursor or call.subject, {"Accept": _ACCEPT, **sent})

    def parse(self, call: Call, response: Response) -> Page:
        is_newest = call.kind is Kind.TIMELINE and not call.cursor
        fresh_seconds = cache_lifetime(response.headers, response.received_at)
        if response.status == 304 and response.url == (call.cursor or call.subject):
            return WebPage(fresh_seconds=fresh_seconds)
        if response.status in (404, 410) and not is_newest:
            return Page()  # How WordPress ends a history, and a post without comments.
        if response.status == 410 and response.url in (call.subject, response.moved_to):
            return Page(state=FeedState.GONE)
        feed = _feed(response)
        if call.kind is not Kind.TIMELINE:
            return _comments(call, feed)
        older = feed.next_url or _wordpress_next(feed, response)
        page = WebPage(
            posts=feed.entries,
            withdrawn=feed.deleted_ids,
            next=replace(call, cursor=older) if older and older != response.url else None,
            interactions=[
                Call(Kind.COMMENTS, entry.comments_url, post_id=entry.post_id)
                for entry in feed.entries
                if entry.comments_url and entry.reactions.get("comments") != 0
            ],
        )
        if not is_newest:
            return page
        links = _header_links(response)
        successor = None if feed.new_url in (call.subject, response.url) else feed.new_url
        return replace(
            page,
            feed=feed,
            title=feed.title,
            notes="\n".join([*feed.notes, *([_UNFOLLOWED.format(successor)] if successor else [])]),
            successor=successor,
            source=response.moved_to,
            state=FeedState.GONE if feed.finished else None,
            etag=validator(response, "etag"),
            last_modified=validator(response, "last-modified"),
            fresh_seconds=fresh_seconds,
            hub_url=links.get("hub") or feed.hub_url,
            topic_url=links.get("self") or feed.self_url or response.url,
        )

    def identify(self, posts: Sequence[Post], stored: Sequence[Post]) -> Sequence[Post]:
        return identify(posts, stored)


def check_status(response: Response) -> None:
    message = f"the server answered {response.status}"
    until = retry_after(response.headers, response.received_at)
    if asks_for_pause(response.status, bool(until)):
        raise ThrottledError(message, until or response.received_at + _UNSTATED_PAUSE_SECONDS)
    if may_pass(response.status):
        raise TemporaryError(message)
    if response.status == 401:
        raise CallError(f"{message}, so it needs a valid secret from --basic or --bearer")
    if response.status >= 300:
        raise CallError(f"{message}{_impostor(response, ' with')}")


def _feed(response: Response) -> Feed:
    check_status(response)
    try:
        return parse_feed(response.body, response.url, response.headers.get("content-type", ""))
    except WrongKindError:
        refusal = NotAFeedError(f"it is not an RSS, Atom or JSON feed{_impostor(response, ' but')}")
        refusal.successor = forwarding_address(response.url, response.body, response.headers)
        raise refusal from None
    except UnreadableError as error:
        raise CallError(f"the feed was refused: {error}") from None


def _impostor(response: Response, conjunction: str) -> str:
    """Name what came in the feed's place, if that can be told, as the end of a clause."""
    kind = impostor_in(response.url, response.status, response.headers, response.body)
    return f"{conjunction} {kind}" if kind else ""


def _comments(call: Call, feed: Feed) -> Page:
    # A comment at the first level names the post as what it answers, under its GUID or its URL.
    others = {entry.post_id for entry in feed.entries}
    comments = [
        Comment(
            entry.post_id,
            entry.reply_to if entry.reply_to in others else None,
            entry.author,
            entry.text,
            entry.published_at,
        )
        for entry in feed.entries
    ]
    more = feed.next_url and feed.entries and feed.next_url != call.cursor
    return Page(comments=comments, next=replace(call, cursor=feed.next_url) if more else None)


def _wordpress_next(feed: Feed, response: Response) -> str | None:
    """Find the next page of a WordPress feed, which names none. Its API link gives it away."""
    is_wordpress = "wordpress" in feed.generator or "api.w.org" in response.headers.get("link", "")
    if not is_wordpress or not feed.entries:
        return None
    url = urlsplit(response.url)
    page = _PAGED.search(url.query)
    query = f"{_PAGED.sub('', url.query)}&paged={int(page[1]) + 1 if page else 2}"
    return url._replace(query=query.lstrip("&")).geturl()


def _header_links(response: Response) -> dict[str, str | None]:
    found = reversed(_LINK.findall(response.headers.get("link", "")))
    return {name: absolute_url(url, response.url) for url, names in found for name in names.split()}


def validator(response: Response, name: str) -> str | None:
    value = response.headers.get(name, "")
    return value if _SENDABLE.fullmatch(value) else None
