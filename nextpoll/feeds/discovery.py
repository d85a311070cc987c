"""Finds where a web page's feed may be."""

import re
from collections.abc import Mapping
from html import unescape
from urllib.parse import urljoin

from nextpoll.webpages.documents import TooDeeplyNestedError, read_document, refresh_target
from nextpoll.webpages.urls import canonical_url, linked_url

_MOST_OF_A_KIND = 3
_OF_COMMENTS = re.compile(r"comment|kommentar|comentari", re.IGNORECASE)
_LIKE_A_FEED = re.compile(r"([/.](feed|rss|atom)(\.xml|\.json|/)?|[?&]feed=\w+)$", re.IGNORECASE)
_NAMES_A_FEED = re.compile(
    r"\W*(subscribe (via|by|to) )?(rss|atom|feed)(\W+feed)?\W*", re.IGNORECASE
)
_NEW_LOCATION = re.compile(rb"<newLocation>\s*([!-;=-~]+)\s*</")
_LARGEST_FORWARDER_BYTES = 2**18
_CUSTOMARY = ("feed", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json", "rss")


def forwarding_address(url: str, body: bytes, headers: Mapping[str, str]) -> str | None:
    """Return where a document sends its readers, as static hosts do in place of a redirect."""
    base = canonical_url(url)
    if base is None or len(body) > _LARGEST_FORWARDER_BYTES:
        return None
    if stated := _NEW_LOCATION.search(body):  # RSS's own way, in a <redirect> document.
        target = linked_url(unescape(stated[1].decode()), base)
    else:
        try:
            target = refresh_target(read_document(base, body, headers), base)
        except TooDeeplyNestedError:
            return None
    return target if target and canonical_url(target) != base else None


def feed_candidates(url: str, body: bytes, headers: Mapping[str, str]) -> list[str]:
    """List a page's likely feeds: those it advertises, then its links, then customary places."""
    url = canonical_url(url) or urljoin(url, "/")
    try:
        document = read_document(url, body, headers)
    except TooDeeplyNestedError:
        return []
    advertised = sorted(
        document.feeds, key=lambda feed: bool(_OF_COMMENTS.search(f"{feed.url} {feed.title}"))
    )
    site = urljoin(url, "/")
    linked = [
        link.url
        for link in document.links
        if _NAMES_A_FEED.fullmatch(link.anchor)
        or (link.url.startswith(site) and _LIKE_A_FEED.search(link.url))
    ]
    candidates = [
        *(feed.url for feed in advertised[:_MOST_OF_A_KIND]),
        *linked[:_MOST_OF_A_KIND],
        *(urljoin(url, name) for name in _CUSTOMARY),
    ]
    return list(dict.fromkeys(candidates))
