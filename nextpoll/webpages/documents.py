"""Reads a fetched HTML or XML document: its links, metadata and text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
import xxhash
from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from nextpoll.webpages.nesting import nesting_hazard
from nextpoll.webpages.robots import robots_directives
from nextpoll.webpages.urls import (
    canonical_url,
    linked_url,
    origin_of,
    other_spelling,
    without_noise,
)
from nextpoll.webpages.visible_text import visible_text

MAX_LINKS = 50_000
MAX_VALUE_LENGTH = 2_000
MAX_METADATA_VALUES = 500
_MAX_ANCHOR_LENGTH = 200

_COUNTED = ("headings", "images", "scripts", "stylesheets", "forms", "meta_tags")
FEATURES = ("bytes", "words", "links", "external_links", *_COUNTED)

_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_READ_TAGS = _HEADINGS | {"a", "area", "frame", "iframe", "link", "meta", "img", "script", "form"}
_PAGE_RELATIONS = frozenset({"next", "prev", "previous"})
_FEED_TYPES = frozenset(
    f"application/{name}" for name in ("rss+xml", "atom+xml", "rdf+xml", "feed+json")
)
_UNSTORED_HEADERS = frozenset({"set-cookie", "set-cookie2"})
_REFRESH = re.compile(r"\s*+[\d.]*\s*[;,]\s*+(?:url\s*=\s*)?['\"]?([^'\"]+)", re.IGNORECASE)
_XML_LINK = re.compile(r"<(?:loc|link)>\s*+(?:<!\[CDATA\[)?\s*(https?://[^<\s\]]+)")
_XHTML = re.compile(r"<html[\s>]", re.IGNORECASE)
# XHTML may close any element at once. Read as HTML, these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|title|textarea|iframe|style)\b([^<>]*)/>")


class TooDeeplyNestedError(ValueError):
    """A page is nested so deeply that parsing would stall. The message is a clause."""


class Link(NamedTuple):
    """A link. ``address`` is how the page spells it, if that is not the canonical ``url``."""

    url: str
    anchor: str = ""
    nofollow: bool = False
    address: str | None = None


class AdvertisedFeed(NamedTuple):
    url: str
    title: str | None


@dataclass(frozen=True, slots=True)
class Document:
    """A page as it was read. ``links`` has each other page once, in document order.

    ``metadata`` maps keys, spelled as on the page, to their values: meta tags by ``name``,
    ``property`` or ``itemprop``; ``http-equiv:*``; ``header:*``; ``html:lang``, ``html:charset``
    (as declared) and ``html:encoding`` (as decoded); ``link:canonical``; ``jsonld:type``.
    """

    html: str
    title: str | None
    description: str | None
    text: str
    links: list[Link]
    feeds: list[AdvertisedFeed]
    metadata: dict[str, list[str]]
    features: dict[str, int]
    noindex: bool
    content_hash: int


def is_document(content_type: str, body: bytes | None = None) -> bool:
    """Tell whether it is HTML or XML. With no type, the body decides, if it is there yet."""
    media_type = content_type.partition(";")[0].strip().lower()
    if not media_type:
        return body is None or body[:512].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    return media_type.endswith(("html", "/xml", "+xml")) and not media_type.startswith("image/")


def fingerprint(text: str) -> int:
    """Return a hash that fits a signed 64-bit column."""
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "replace")) - 2**63


def read_document(url: str, body: bytes, headers: Mapping[str, str] | None = None) -> Document:
    """Read the page at a canonical URL. ``headers`` have lower-case names, and a value a line."""
    headers = headers or {}
    content_type = headers.get("content-type", "")
    encoding, html = html_to_unicode(content_type, body)
    html = html.replace("\0", "")
    tree = parse_html(html)
    reader = _Reader(url, tree, encoding)
    for name, value in headers.items():
        if name not in _UNSTORED_HEADERS:
            for line in value.replace("\0", "").split("\n"):
                reader.note(f"header:{name}", line)
    for node in tree.root.traverse() if tree.root else ():
        if (tag := node.tag) in _READ_TAGS:  # Faster than a selector with as many names.
            reader.read(tag, node)
    if "xml" in content_type and not _XHTML.search(html, 0, 4096):
        for found in _XML_LINK.finditer(html):
            reader.add_link(found[1].replace("&amp;", "&"))
    directives = robots_directives(reader.metadata)
    followed = () if "nofollow" in directives else reader.followed
    links = [
        Link(to, anchor, to not in followed, reader.addresses[to])
        for to, anchor in reader.anchors.items()
    ]
    title_node = tree.css_first("title:not(svg title)")
    title = _tidy(title_node.text()) if title_node else None
    description = reader.first_of("description", "og:description", "dc.description")
    text = visible_text(tree)
    home = origin_of(url) + "/"
    features = {
        "bytes": len(body),
        "words": text.count(" ") + text.count("\n") + bool(text),
        "links": len(links),
        "external_links": sum(not link.url.startswith(home) for link in links),
        **reader.counts,
    }
    # What a reader would call the page: tokens, clocks in scripts and session ids do not count.
    references = without_noise("\n".join(reader.references))
    content = f"{title}\n{description}\n{text}\n{references}" if text else html
    return Document(
        html=html,
        title=title or None,
        description=description,
        text=text,
        links=links,
        feeds=list(reader.feeds.values()),
        metadata=reader.metadata,
        features=features,
        noindex="noindex" in directives,
        content_hash=fingerprint(content),
    )


def refresh_target(document: Document, url: str) -> str | None:
    """Return where a page at ``url`` sends its visitors by ``Refresh``, in a tag or a header."""
    for key, values in document.metadata.items():
        is_refresh = key.lower() in ("http-equiv:refresh", "header:refresh")
        if is_refresh and (target := _REFRESH.match(values[0])):
            return linked_url(target[1], url)
    return None


def parse_html(html: str) -> LexborHTMLParser:
    if hazard := nesting_hazard(html):
        raise TooDeeplyNestedError(hazard)
    if html.startswith("<?xml"):
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    return LexborHTMLParser(html)


def _tidy(text: str, length: int = MAX_VALUE_LENGTH) -> str:
    return " ".join(text.split())[:length]


_Attributes = Mapping[str, str | None]


class _Reader:
    """Gathers links and metadata from the elements that carry them."""

    def __init__(self, url: str, tree: LexborHTMLParser, encoding: str) -> None:
        # Each link's URL with its texts, and the URLs that some link lets crawlers follow.
        self.anchors: dict[str, str] = {}
        self.followed: set[str] = set()
        self.addresses: dict[str, str | None] = {}
        self.feeds: dict[str, AdvertisedFeed] = {}
        self.references: list[str] = []
        self.metadata: dict[str, list[str]] = {}
        self.counts = dict.fromkeys(_COUNTED, 0)
        self._url, self._encoding, self._noted = url, encoding, 0
        base = tree.css_first("base[href]")
        self._base = (base and canonical_url(base.attributes["href"] or "", url)) or url
        root = tree.root.attributes if tree.root else {}
        self.note("html:lang", root.get("lang") or root.get("xml:lang"))
        self.note("html:encoding", encoding)

    def note(self, key: str, value: str | None) -> None:
        if value and (value := _tidy(value)) and self._noted < MAX_METADATA_VALUES:
            self._noted += 1
            self.metadata.setdefault(key[:200], []).append(value)

    def first_of(self, *keys: str) -> str | None:
        lowered = {key.lower(): values[0] for key, values in reversed(self.metadata.items())}
        return next((lowered[key] for key in keys if key in lowered), None)

    def add_link(self, reference: str, node: LexborNode | None = None, rel: str = "") -> None:
        url = canonical_url(reference, self._base, self._encoding)
        if url is None or len(self.anchors) >= MAX_LINKS:
            return
        # A link to the page itself too, or / and /index.html would differ by their "Home" link.
        self.references.append(reference)
        if url == self._url:
            return
        if "nofollow" not in rel.lower():
            self.followed.add(url)
        if self.addresses.get(url, url):  # Of several spellings, the canonical one is best.
            self.addresses[url] = other_spelling(reference, self._base, self._encoding)
        known = self.anchors.setdefault(url, "")
        if node and len(known) < _MAX_ANCHOR_LENGTH and (anchor := _anchor_text(node)) not in known:
            self.anchors[url] = f"{known} {anchor}".lstrip()[:_MAX_ANCHOR_LENGTH]

    def read(self, tag: str, node: LexborNode) -> None:
        attributes = node.attributes
        if tag in ("a", "area"):
            # A jump within the page, whatever <base> says: authors never mean anything else.
            if (reference := attributes.get("href")) and reference[0] != "#":
                self.add_link(reference, node, attributes.get("rel") or "")
                if "type" in attributes:
                    self._read_feed_link(attributes, _tidy(node.text()))
        elif tag in _HEADINGS:
            self.counts["headings"] += 1
        elif tag == "meta":
            self._read_meta(attributes)
        elif tag == "link" and "href" in attributes:
            self._read_link(attributes)
        elif tag == "img":
            self.counts["images"] += 1
            self.references.append(attributes.get("src") or "")
        elif tag == "script":
            self.counts["scripts"] += 1
            if "ld+json" in (attributes.get("type") or "").lower():
                for name in dict.fromkeys(_json_ld_types(node.text())):
                    self.note("jsonld:type", name)
        elif tag == "form":
            self.counts["forms"] += 1
        elif tag in ("frame", "iframe") and "src" in attributes:
            self.add_link(attributes["src"] or "")

    def _read_meta(self, attributes: _Attributes) -> None:
        self.counts["meta_tags"] += 1
        content = attributes.get("content")
        self.note("html:charset", attributes.get("charset"))
        for key in dict.fromkeys(map(attributes.get, ("name", "property", "itemprop"))):
            if key:
                self.note(key.strip(), content)
        if header := attributes.get("http-equiv"):
            self.note(f"http-equiv:{header.strip()}", content)
            if header.lower() == "refresh" and (target := _REFRESH.match(content or "")):
                self.add_link(target[1])

    def _read_link(self, attributes: _Attributes) -> None:
        relations = (attributes.get("rel") or "").lower().split()
        reference = attributes.get("href") or ""
        if "stylesheet" in relations:
            self.counts["stylesheets"] += 1
        elif "canonical" in relations:
            self.note("link:canonical", canonical_url(reference, self._base))
        elif "feed" in relations:
            self._add_feed(attributes)
        elif "alternate" in relations:
            self._read_feed_link(attributes)
        elif not _PAGE_RELATIONS.isdisjoint(relations):
            self.add_link(reference)

    def _read_feed_link(self, attributes: _Attributes, text: str = "") -> None:
        if (attributes.get("type") or "").partition(";")[0].strip().lower() in _FEED_TYPES:
            self._add_feed(attributes, text)

    def _add_feed(self, attributes: _Attributes, text: str = "") -> None:
        if url := canonical_url(attributes.get("href") or "", self._base, self._encoding):
            title = _tidy(attributes.get("title") or "") or text or None
            self.feeds.setdefault(url, AdvertisedFeed(url, title))


def _anchor_text(node: LexborNode) -> str:
    if text := _tidy(node.text(), _MAX_ANCHOR_LENGTH):
        return text
    attributes = (node.css_first("img[alt]") or node).attributes
    names = ("alt", "aria-label", "title")
    return _tidy(next(filter(None, map(attributes.get, names)), ""), _MAX_ANCHOR_LENGTH)


def _json_ld_types(source: str) -> Iterator[str]:
    """List the types of the top-level things, not of their authors, logos and addresses."""
    source = source.replace("<![CDATA[", "").replace("]]>", "")
    start = min((at for at in map(source.find, "{[") if at >= 0), default=0)
    end = max(source.rfind("}"), source.rfind("]")) + 1
    try:
        # Line breaks inside strings are not JSON, and are common.
        pending: list[Any] = [orjson.loads(" ".join(source[start:end].split()))]
    except orjson.JSONDecodeError:
        return
    while pending:
        thing = pending.pop()
        if isinstance(thing, list):
            pending.extend(reversed(thing))
        elif isinstance(thing, dict):
            names = thing.get("@type")
            for name in names if isinstance(names, list) else [names]:
                if isinstance(name, str):
                    yield name.rpartition("/")[2]
            pending.append(thing.get("@graph"))
