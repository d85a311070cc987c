"""Reads a feed of any format. Its content decides which, not its media type."""

from dataclasses import replace

from nextpoll.feeds.feed import Feed
from nextpoll.feeds.identity import with_ids
from nextpoll.feeds.jsonfeeds import parse_json_feed
from nextpoll.feeds.markup import decoded
from nextpoll.feeds.xmlfeeds import parse_xml_feed


def parse_feed(body: bytes, url: str, content_type: str = "") -> Feed:
    """Read a feed, each entry once and under an id of its own, or raise ``UnreadableError``."""
    text = decoded(body, content_type).lstrip()
    feed = (parse_json_feed if text.startswith("{") else parse_xml_feed)(text, url)
    return replace(feed, entries=with_ids(feed.entries))
