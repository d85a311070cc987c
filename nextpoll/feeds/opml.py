"""Reads and writes OPML, in which feed readers exchange their subscriptions."""

import re
from collections.abc import Iterable

from lxml import etree

from nextpoll.feeds.markup import parse_xml, without_forbidden


def is_opml(text: str) -> bool:
    return text.lstrip().startswith("<") and bool(re.search(r"<opml[\s>]", text[:65536]))


def read_opml(text: str) -> dict[str, str | None]:
    """Read the feeds' titles by URL, from all folders, or raise ``UnreadableError``."""
    feeds: dict[str, str | None] = {}
    for outline in parse_xml(text, "opml").iter("{*}outline"):
        values = {str(name).lower(): str(value).strip() for name, value in outline.items()}
        is_feed = values.get("type", "").lower() in ("rss", "atom")
        if url := values.get("xmlurl") or (values.get("url") if is_feed else None):
            feeds.setdefault(url, values.get("title") or values.get("text") or None)
    return feeds


def write_opml(title: str, feeds: Iterable[tuple[str, str | None]]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = title
    body = etree.SubElement(root, "body")
    for url, name in feeds:
        text, url = without_forbidden(name or url), without_forbidden(url)
        etree.SubElement(body, "outline", type="rss", text=text, title=text, xmlUrl=url)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
