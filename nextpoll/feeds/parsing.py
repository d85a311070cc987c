"""Reads a feed of any format. Its content decides which, not its media type."""

from dataclasses import replace

from nextpoll.feeds.feed import Feed
from nextpoll.feeds.identity import with_ids
from nextpoll.feeds.jsonfeeds import parse_json_feed
from nextpoll.feeds.markup import decoded
from nextpoll.feeds.xmlfeeds import parse_xml_feed
from nextpoll.notes import Notes


def parse_feed(body: bytes, url: str, content_type: str = "") -> Feed:
    """Read a feed, each entry once and under an id of its own, or raise ``UnreadableError``."""
    text = decoded(body, content_type, notes := Notes()).lstrip()
    feed = (parse_json_feed if text.startswith("{") else parse_xml_feed)(text, url, notes)
    entries = with_ids(feed.entries)
    notes.add("An empty or repeated entry was left out", count=len(feed.entries) - len(entries))
    remarks = {
        "An entry has no id of its own, and is known by its link or its words": [
            entry for entry in entries if not entry.has_guid
        ],
        "An entry has no date, and counts from when it was first seen": [
            entry for entry in entries if entry.published_at is None
        ],
    }
    for remark, found in remarks.items():
        notes.add(remark, found[0].title or "" if found else "", len(found))
    return replace(feed, entries=entries, notes=notes.sentences())
