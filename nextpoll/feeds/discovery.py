"""Finds where a web page's feed may be."""

import re
from collections.abc import Mapping
from urllib.parse import urljoin

from nextpoll.webpages.documents import TooDeeplyNestedError, read_document
from nextpoll.webpages.urls import canonical_url

_MOST_OF_A_KIND = 3
_OF_COMMENTS = re.compile(r"comment|kommentar|comentari", re.IGNORECASE)
_LIKE_A_FEED = re.compile(r"([/.](feed|rss|atom)(\.xml|\.json|/)?|[?&]feed=\w+)$", re.IGNORECASE)
_CUSTOMARY = ("feed", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json", "rss")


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
        if link.url.startswith(site) and _LIKE_A_FEED.search(link.url)
    ]
    candidates = [
        *(feed.url for feed in advertised[:_MOST_OF_A_KIND]),
        *linked[:_MOST_OF_A_KIND],
        *(urljoin(url, name) for name in _CUSTOMARY),
    ]
    return list(dict.fromkeys(candidates))
