"""Reads and writes OPML, in which feed readers exchange their subscriptions."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lxml import etree

from nextpoll.feeds.markup import Element, parse_xml
from nextpoll.feeds.opml_repair import is_cut, repaired_opml
from nextpoll.feeds.tags import tidy_tag
from nextpoll.notes import Notes
from nextpoll.post_text import fit_for_xml


class OpmlFeed(NamedTuple):
    """A feed in an OPML file. Its tags are the folders that it is in, and its categories."""

    url: str
    title: str | None = None
    tags: tuple[str, ...] = ()


def is_opml(text: str) -> bool:
    return bool(re.search(r"<opml[\s>]", text[:65536]))


def read_opml(text: str, notes: Notes | None = None) -> list[OpmlFeed]:
    """Read each feed once, with the tags of all its places, or raise ``UnreadableError``."""
    feeds: dict[str, OpmlFeed] = {}
    notes = notes or Notes()
    for outline in parse_xml(text, "opml", notes, repaired_opml).iter("{*}outline"):
        values = _values(outline)
        if is_cut(values):
            notes.add("It is cut short, and its last outline was left out", _name(values))
        elif not (url := _feed_url(values)):
            if values.keys() & {"type", "xmlurl", "htmlurl", "url"} and not len(outline):
                notes.add(f"The outline {_name(values)[:80]!r} names no feed, and was left out")
        else:
            around = map(_values, outline.iterancestors("{*}outline"))
            folders = [_name(each) for each in around if not _feed_url(each)][::-1]
            tags = map(tidy_tag, (*folders, *re.split("[,/]", values.get("category", ""))))
            title = _name(values)
            first = feeds.get(url) or OpmlFeed(url, title if title not in ("", url) else None)
            feeds[url] = first._replace(tags=(*dict.fromkeys((*first.tags, *filter(None, tags))),))
    return list(feeds.values())


def _values(outline: Element) -> dict[str, str]:
    return {str(name).lower(): str(value).strip() for name, value in outline.items()}


def _feed_url(values: dict[str, str]) -> str | None:
    is_feed = values.get("type", "").lower() in ("rss", "atom")
    return values.get("xmlurl") or (values.get("url") if is_feed else None)


def _name(values: dict[str, str]) -> str:
    return values.get("title") or values.get("text") or ""


def write_opml(title: str, feeds: Iterable[OpmlFeed]) -> bytes:
    """Write a folder for each tag. A feed with several tags stands in each of their folders."""
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = title
    body = etree.SubElement(root, "body")
    folders: dict[str, Element] = {}
    for feed in feeds:
        text, url = fit_for_xml(feed.title or feed.url), fit_for_xml(feed.url)
        for tag in feed.tags:
            if tag not in folders:
                folders[tag] = etree.SubElement(body, "outline", text=tag, title=tag)
        for parent in [folders[tag] for tag in feed.tags] or [body]:
            etree.SubElement(parent, "outline", type="rss", text=text, title=text, xmlUrl=url)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
