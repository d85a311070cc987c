"""Writes posts as an Atom feed, in which all that was fetched is plain text."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from nextpoll.links import web_url
from nextpoll.post_text import fit_for_xml
from nextpoll.times import iso


class Entry(NamedTuple):
    """``name`` tells the post from all others, and stays the same."""

    name: str
    title: str
    text: str
    url: str | None
    author: str
    at: int


def write_atom(title: str, url: str, entries: Sequence[Entry], now: int) -> bytes:
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _head(feed, url, title, max((entry.at for entry in entries), default=now))
    SubElement(feed, "link", rel="self", href=fit_for_xml(url))
    for entry in entries:
        item = SubElement(feed, "entry")
        _head(item, entry.name, entry.title, entry.at)
        SubElement(item, "published").text = iso(entry.at)
        SubElement(SubElement(item, "author"), "name").text = fit_for_xml(entry.author)
        SubElement(item, "content", type="text").text = fit_for_xml(entry.text)
        if link := web_url(entry.url):
            SubElement(item, "link", href=fit_for_xml(link))
    return bytes(tostring(feed, "utf-8", xml_declaration=True))


def _head(parent: Element, name: str, title: str, at: int) -> None:
    SubElement(parent, "id").text = uuid.uuid5(uuid.NAMESPACE_URL, fit_for_xml(name)).urn
    SubElement(parent, "title", type="text").text = fit_for_xml(title)
    SubElement(parent, "updated").text = iso(at)
