"""Reads what a site without a feed lists, in a sitemap or as the links of a page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from html import escape
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from nextpoll.errors import NextpollError
from nextpoll.feeds.carried import categories_of, language_of
from nextpoll.feeds.markup import UnreadableError, WrongKindError
from nextpoll.post_text import title_text
from nextpoll.posts import Carried, Post
from nextpoll.webpages.documents import (
    MAX_LINKS,
    TooDeeplyNestedError,
    is_document,
    parse_html,
    read_document,
)
from nextpoll.webpages.impostors import impostor
from nextpoll.webpages.sitemaps import Listing, NotASitemapError, SitemapError, read_sitemap
from nextpoll.webpages.urls import canonical_url, host_of, path_and_query, without_visitor_marks

# Twice what the sitemap protocol allows.
MAX_ADDRESSES = 100_000
MAX_PAGE_BYTES = 10 * 2**20
# Of an index, for one poll.
MOST_SITEMAPS = 10

_SECTIONS = "tags?|categor(?:y|ies)|authors?|users?|taxonom(?:y|ies)"
_OF_SECTIONS = re.compile(rf"(?<![a-z])(?:{_SECTIONS})(?![a-z])", re.IGNORECASE)
_OF_NEWS = re.compile(r"(?<![a-z])(?:g|google)?news(?:sitemap)?(?![a-z])", re.IGNORECASE)
_NO_ARTICLE = re.compile(
    rf"^/?$|/(?:{_SECTIONS})(?:/[^/]*)?/?$|/page/\d+/?$|^/\d{{4}}(?:/\d\d?){{0,2}}/?$"
    r"|/(?:search|log-?in|sign-?(?:in|up)|share|feed|rss|comments)/?(?:\?|$)|^/(?:cdn-cgi|wp-\w+)"
    r"|[?&](?:paged?|replytocom|share|sort|tag|cat|author|feed|m|s)="
    r"|\.(?:jpe?g|png|gif|webp|avif|svg|ico|css|js|xml|json|zip|ics)(?:\?|$)",
    re.IGNORECASE,
)
_MENUS = "nav a, footer a, [role=navigation] a, a[rel~=tag], a[rel~=nofollow], a[rel~=sponsored]"
_HEADINGS = "h1,h2,h3,h4"
_LINK_AROUND_DEPTH = 5


class Reading(StrEnum):
    """How a source that is no feed is read."""

    SITEMAP = "sitemap"
    LINKS = "links"


@dataclass(frozen=True, slots=True)
class Listed:
    """What one document lists: pages, as the posts that they would be, and other sitemaps.

    ``name`` tells it from the source's other documents. The entries of a news sitemap
    ``are_headlines``, whose corrections are followed.
    """

    name: str
    host: str
    entries: Sequence[Post]
    sitemaps: Sequence[Listing] = ()
    title: str | None = None
    are_headlines: bool = False


def listed_in_sitemap(name: str, url: str, body: bytes) -> Listed:
    """Read the sitemap at a canonical URL, or raise ``UnreadableError``."""
    try:
        listings = list(islice(read_sitemap(body), MAX_ADDRESSES + 1))
    except NotASitemapError as error:
        raise WrongKindError(f"it {error}") from None
    except SitemapError as error:
        raise UnreadableError(f"it {error}") from None
    if len(listings) > MAX_ADDRESSES:
        raise UnreadableError(f"it lists more than the limit of {MAX_ADDRESSES:,} addresses")
    entries = [
        _post(address, each)
        for each in listings
        if not each.is_sitemap
        and (address := canonical_url(each.url, url))
        and (each.title or _may_be_article(address))
    ]
    sitemaps = [
        Listing(address, True, each.modified_at)
        for each in listings
        if each.is_sitemap and (address := canonical_url(each.url, url))
    ]
    are_headlines = any(entry.title for entry in entries)
    return Listed(name, host_of(url), entries, sitemaps, are_headlines=are_headlines)


def _post(address: str, listing: Listing) -> Post:
    carried = Carried(language_of(listing.language), categories_of(listing.keywords.split(",")))
    return Post(
        address,
        listing.published_at or (listing.modified_at if listing.has_time else None),
        title_text(listing.title) or None,
        url=address,
        carried=carried,
    )


def is_of_news(url: str) -> bool:
    return bool(_OF_NEWS.search("?".join(path_and_query(url))))


def likeliest_sitemaps(sitemaps: Sequence[Listing]) -> list[Listing]:
    """Choose those of an index in which a new article would show, the likeliest first.

    Sitemaps whose names differ only in their numbers are a series. New articles are in its two
    last modified or, without such times, at one of its ends.
    """
    series = defaultdict(list)
    for each in sitemaps:
        if not _OF_SECTIONS.search(name := "?".join(path_and_query(each.url))):
            series[re.sub(r"\d+", "", name)].append(each)
    chosen = []
    for members in series.values():
        members.sort(key=lambda each: [int(n) for n in re.findall(r"\d{1,18}", each.url)])
        ends = [members[-1], *members[-2:-1], members[0]]
        if len({each.modified_at for each in members}) > 1:
            ends = sorted(members, key=lambda each: each.modified_at or 0)[:-3:-1]
        chosen += list(dict.fromkeys(ends))
    chosen.sort(key=lambda each: (not is_of_news(each.url), -(each.modified_at or 0)))
    return chosen[:MOST_SITEMAPS]


def listed_on_page(
    url: str, body: bytes, headers: Mapping[str, str], selector: str | None
) -> Listed:
    """Read the article links of the page at a canonical URL, or raise ``UnreadableError``.

    Without a ``selector``, those are the links within the site, apart from menus and sections.
    """
    if len(body) > MAX_PAGE_BYTES:
        raise UnreadableError(f"it is larger than the limit of {MAX_PAGE_BYTES >> 20} MB")
    if not is_document(headers.get("content-type", ""), body):
        raise WrongKindError("it is not a web page")
    try:
        document = read_document(url, body, headers)
        if kind := impostor(200, headers, document):
            raise UnreadableError(f"it answers with {kind}")
        chosen = _chosen_links(parse_html(document.html), selector).encode(errors="replace")
        links = read_document(url, chosen, {"content-type": "text/html; charset=utf-8"}).links
    except TooDeeplyNestedError as error:
        raise UnreadableError(str(error)) from None
    site = f".{host_of(url).removeprefix('www.')}"
    entries = [
        Post(
            link.url, None, link.anchor or None, url=without_visitor_marks(link.address or link.url)
        )
        for link in links
        if selector or (f".{host_of(link.url)}".endswith(site) and _may_be_article(link.url))
    ]
    if selector and not entries:
        raise UnreadableError(f"the selector {selector!r} matches no link on it")
    return Listed(f"links {selector or ''}", host_of(url), entries, title=document.title)


def checked_selector(selector: str) -> str:
    try:
        LexborHTMLParser("").css(selector)
    except (SelectolaxError, ValueError):
        raise NextpollError(
            f"{selector[:100]!r} is not a CSS selector. Write one like 'article h2' or 'a.teaser'."
        ) from None
    return selector.strip()


def _may_be_article(url: str) -> bool:
    return not _NO_ARTICLE.search(url[url.index("/", 8) :])


def _chosen_links(tree: LexborHTMLParser, selector: str | None) -> str:
    """Return the markup of the chosen links. Of several to one page, the headline is taken."""
    if selector:
        links = [*tree.css(f":is({selector}) a[href]"), *_links_around(tree.css(selector))]
    else:
        in_menus = {node.mem_id for node in tree.css(_MENUS)}
        links = [node for node in tree.css("a[href]") if node.mem_id not in in_menus]
    in_headings = {node.mem_id for node in tree.css(f":is({_HEADINGS}) a")}
    best: dict[str, tuple[bool, int, str]] = {}
    for link in links[:MAX_LINKS]:
        heading = link.css_first(_HEADINGS)  # If the link is a whole card.
        text = " ".join((heading or link).text().split())
        offer = (bool(heading) or link.mem_id in in_headings, len(text), text)
        target = without_visitor_marks((link.attributes.get("href") or "").partition("#")[0])
        best[target] = max(best.get(target, offer), offer)
    anchors = (f'<a href="{escape(to)}">{escape(text)}</a>' for to, (*_, text) in best.items())
    return "".join((*(node.html or "" for node in tree.css("base")), *anchors))


def _links_around(nodes: Sequence[LexborNode]) -> Iterator[LexborNode]:
    for start in nodes:
        node: LexborNode | None = start
        for _ in range(_LINK_AROUND_DEPTH):
            if node and node.tag != "a":
                node = node.parent
        if node and node.tag == "a":
            yield node
