"""Reads a sitemap piece by piece, telling its format from its content and never from its name."""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from lxml import etree

from nextpoll.dates import iso_seconds
from nextpoll.feeds.dates import parse_date
from nextpoll.feeds.markup import mended_reference
from nextpoll.post_text import REFERENCE, fit_for_xml
from nextpoll.times import DAY

# Twice what the sitemap protocol allows.
MAX_BYTES = 100 * 2**20
_MAX_ENTRY_CHARACTERS = 2**22
_CHUNK_BYTES = 2**16

_FIRST_TAG = re.compile(
    r"<!--.*?-->|<(?:!doctype\s+)?(?P<html>html)\b|<(?P<root>(?:\w+:)?(?:urlset|sitemapindex|rss|feed))\b",
    re.IGNORECASE | re.DOTALL,
)
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}encoding=["']([\w-]+)""")
_AMPERSAND = re.compile(rf"{REFERENCE.pattern}|&")
_URL_LINE = re.compile(r"^[ \t]*(https?://[^\r\n]+)", re.IGNORECASE | re.MULTILINE)
_ENTRIES = ("url", "sitemap", "item", "entry")


class SitemapError(Exception):
    """A sitemap that cannot be read to its end. The message completes "The sitemap ..."."""


class NotASitemapError(SitemapError):
    """Something else in a sitemap's place, mostly an error page sent with status 200."""


@dataclass(frozen=True, slots=True)
class Listing:
    """An entry of a sitemap. A ``lastmod`` without a time stands for the end of that day.

    ``has_time`` says that it had one. The fields after that are those of a news sitemap.
    """

    url: str
    is_sitemap: bool = False
    modified_at: int | None = None
    changefreq: str | None = None
    has_time: bool = False
    title: str = ""
    published_at: int | None = None
    language: str = ""
    keywords: str = ""


def read_sitemap(body: bytes) -> Iterator[Listing]:
    """Read an XML sitemap or index, an RSS or Atom feed or a list of URLs, gzipped or not."""
    # Inflating is a hundred times faster than parsing, so the size is checked first.
    size = 0
    for chunk in _inflated(body):
        size += len(chunk)
        if size > MAX_BYTES:
            raise SitemapError(f"is larger than {MAX_BYTES >> 20} MiB when unpacked")
    pieces = _decoded(_inflated(body))
    head = next(pieces, "")
    tag = next((tag for tag in _FIRST_TAG.finditer(head) if tag.lastgroup), None)
    if tag and tag["root"]:
        # Starting at the root skips stray output before it, and any entity declarations.
        yield from _read_xml(chain([head[tag.start() :]], pieces), tag["root"])
    elif not tag and _URL_LINE.search(head):
        for piece in _whole(chain([head], pieces), "\n"):
            yield from (Listing(url.strip()) for url in _URL_LINE.findall(piece))
    else:
        raise NotASitemapError("is a web page" if tag else "lists no addresses")


def _inflated(body: bytes) -> Iterator[bytes]:
    source = io.BytesIO(body)
    with gzip.GzipFile(fileobj=source) if body.startswith(b"\x1f\x8b") else source as file:
        try:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        except (OSError, EOFError, zlib.error):
            raise SitemapError("is a damaged gzip file") from None


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks, b"")
    encoding = "utf-8-sig"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif declared := _DECLARED_ENCODING.search(head, endpos=1000):
        # The declaration was legible as ASCII, so an encoding that disagrees is a false one.
        with contextlib.suppress(LookupError, ValueError):
            if declared[0].decode(declared[1].decode()).startswith("<?xml"):
                encoding = declared[1].decode()
    return codecs.iterdecode(chain([head], chunks), encoding, "replace")


def _whole(pieces: Iterator[str], end: str) -> Iterator[str]:
    """Yield the same text, cut only after ``end``."""
    rest = ""
    for piece in pieces:
        whole, found, rest = (rest + piece).rpartition(end)
        if len(rest) > _MAX_ENTRY_CHARACTERS:
            raise SitemapError("has an entry that does not end")
        yield whole + found
    yield rest


def _read_xml(pieces: Iterator[str], root: str) -> Iterator[Listing]:
    parser = etree.XMLPullParser(recover=True, resolve_entities=False, remove_comments=True)
    closed, unread = False, 0
    for piece in _whole(pieces, ">"):
        closed = closed or f"</{root}" in piece or bool(re.match(rf"<{root}\b[^<>]*/>", piece))
        unread += len(piece)
        parser.feed(_AMPERSAND.sub(mended_reference, fit_for_xml(piece)))
        for _, element in parser.read_events():
            assert isinstance(element, etree._Element)
            if _name(element) in _ENTRIES and (parent := element.getparent()) is not None:
                if listing := _listing(element):
                    yield listing
                unread = 0
                element.clear()
                del parent[: parent.index(element)]
        if unread > _MAX_ENTRY_CHARACTERS:
            raise SitemapError("has an entry that does not end")
    if not closed:
        raise SitemapError("is cut off")


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2].lower()


def _listing(element: etree._Element) -> Listing | None:
    # Only direct children: the image and video extensions have a <loc> of their own.
    fields = {
        _name(child): (child.text or child.get("href") or "").strip()
        for child in element
        if child.get("rel", "alternate") == "alternate"
    }
    kind = _name(element)
    url = fields.get("link" if kind in ("item", "entry") else "loc")
    if not url:
        return None
    modified = fields.get("lastmod") or fields.get("updated") or ""
    news = {
        _name(detail): (detail.text or "").strip()
        for child in (element if "news" in fields else ())
        if _name(child) == "news"
        for detail in child.iter()
    }
    return Listing(
        url.replace("&amp;", "&"),  # Escaped twice, or inside CDATA.
        is_sitemap=kind == "sitemap",
        modified_at=_modified_at(modified) or _date(fields.get("pubdate")),
        changefreq=fields.get("changefreq", "").lower()[:10] or None,
        has_time=":" in modified,
        title=news.get("title", ""),
        published_at=_date(news.get("publication_date")),
        language=news.get("language", ""),
        keywords=news.get("keywords", ""),
    )


def _date(text: str | None) -> int | None:
    return parse_date(text) if text else None


def _modified_at(text: str) -> int | None:
    first_day = {4: "-01-01", 7: "-01"}.get(len(text), "")  # A year or a month is allowed too.
    seconds = int(iso_seconds(text + first_day) or 0)
    if seconds <= DAY:  # Generators write year 1 or 1970 for "unknown".
        return None
    return seconds if ":" in text else seconds + DAY
