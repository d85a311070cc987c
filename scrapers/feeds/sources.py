"""Reads the sources that the user names: URLs, handles, OPML files and lists."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel

from nextpoll.errors import NextpollError
from nextpoll.feeds.feed import MAX_URL_LENGTH
from nextpoll.feeds.markup import UnreadableError, decoded
from nextpoll.feeds.opml import is_opml, read_opml
from nextpoll.notes import Notes
from scrapers.fetching.guard import allowance
from scrapers.fetching.settings import MEGABYTE, FetchArguments
from warehouse.reading import read_list
from warehouse.reading.sources import Warn, open_unpacked

MAX_OPML_BYTES = 64 * MEGABYTE

_MOST_REMARKS = 1000
_COLUMNS = ("source", "url", "feed", "feed_url", "xml_url", "rss", "link", "handle", "feed_id")
_FILE_NAME = re.compile(
    r"([./~].*|[^@:]*\.(opml|txt|csv|tsv|xlsx|jsonl|list|gz)|[^/@:]*\.(xml|json))"
)
_READERS_SCHEME = re.compile(
    r"^(?:(?:web\+)?(?:feed|itpc|pcast|podcast|rss)(s?):(?://)?|//)(?:(https?):?//)?", re.IGNORECASE
)
_BARE_ADDRESS = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?([/?]\S*)?")


class Source(BaseModel):
    text: str
    # The user's own title, and tags.
    title: str | None = None
    tags: list[str] = []
    # Where in a file it was listed; None if it was named directly.
    place: str | None = None
    # OPML says that its addresses are feeds, so they need not be fetched to find out.
    is_feed: bool = False
    secrets: str | None = None


class AddArguments(FetchArguments):
    dataset: str
    sources: list[Source]
    check: bool = True
    full_text: bool = False
    selector: str | None = None
    # The operator named the sources, so their hosts may have private addresses.
    is_trusted: bool = True


def read_sources(named: Iterable[str], folder: Path, warn: Warn) -> list[Source]:
    """Return each source once. The names of files are relative to ``folder``."""
    sources: dict[str, Source] = {}
    for text in map(str.strip, named):
        path = folder / (Path(text).expanduser() if text.startswith("~/") else text)
        is_file = "://" not in text and (_FILE_NAME.fullmatch(text) or path.exists())
        for source in _listed(path, warn) if text and is_file else [Source(text=text)]:
            first = sources.setdefault(source.text, source)
            first.tags = list(dict.fromkeys([*first.tags, *source.tags]))
    return list(sources.values())


def address_of(text: str) -> str:
    """Return the URL meant by an address as people copy it."""
    url = _READERS_SCHEME.sub(_web_scheme, text.strip("<>")).partition("#")[0]
    if _BARE_ADDRESS.fullmatch(url):
        url = f"{'http' if re.match(r'(localhost|[0-9.]+)([:/]|$)', url) else 'https'}://{url}"
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and allowance(url) and parts.port != 0
    except (ValueError, NextpollError):
        is_web = False
    if not is_web or len(url) > MAX_URL_LENGTH or not url.isprintable():
        raise NextpollError(
            "it is not a web address, a handle or a file. "
            "Write it like https://example.org/feed, @name@mastodon.social or bluesky:NAME"
        )
    if parts.password is not None:
        raise NextpollError("its password would be stored. Use an address without one")
    return url.replace(" ", "%20")


def _web_scheme(written: re.Match[str]) -> str:
    usual = "http" if written[1] == "" else "https"
    return f"{(written[2] or usual).lower()}://"


def opml_sources(content: bytes, name: str, warn: Warn) -> list[Source] | None:
    """Return the feeds in a file's content, or None if it is not OPML."""
    if not is_opml(text := decoded(content, notes=(notes := Notes(_MOST_REMARKS)))):
        return None
    if len(content) > MAX_OPML_BYTES:
        raise NextpollError(f"{name} is over {MAX_OPML_BYTES // MEGABYTE} MB. Split it.")
    try:
        outlines = read_opml(text, notes)
    except UnreadableError as error:
        raise NextpollError(f"{name} was refused: {error}. Export it again.") from None
    place = Path(name).name
    for sentence in notes.sentences():
        warn(f"{place}: {sentence}")
    return [
        Source(text=url, title=title, tags=list(tags), place=place, is_feed=True)
        for url, title, tags in outlines
    ]


def _listed(path: Path, warn: Warn) -> Iterator[Source]:
    with open_unpacked(path) as file:
        content = file.read(MAX_OPML_BYTES + 1)
    if (listed := opml_sources(content, str(path), warn)) is not None:
        yield from listed
    elif re.match(r"\s*<(?!http)", decoded(content, notes=Notes(_MOST_REMARKS))):
        raise NextpollError(f"{path} is neither OPML nor a list. For a feed, name its address.")
    else:
        for item in read_list(path, _COLUMNS, warn):
            text = re.sub(r"^([-*•]|\d+[.)])\s+|\s+#\s.*", "", item.text)
            yield Source(text=text, place=f"{path.name}, line {item.row}")
