"""Reads JSON Feed 1 and 1.1."""

import json
from typing import Any

from nextpoll.feeds.carried import categories_of, enclosures_of, language_of, links_in
from nextpoll.feeds.dates import parse_date
from nextpoll.feeds.feed import MAX_ENTRIES, Feed, FeedEntry, absolute_url
from nextpoll.feeds.markup import MAX_TAGS, UnreadableError, WrongKindError
from nextpoll.notes import Notes
from nextpoll.post_text import html_text
from nextpoll.posts import Carried


def parse_json_feed(text: str, url: str, notes: Notes) -> Feed:
    if text.count("{") + text.count("[") > MAX_TAGS:
        raise UnreadableError(f"it has more than {MAX_TAGS:,} objects")
    try:
        document = json.loads(text, strict=False, parse_int=str, parse_float=str)
    except RecursionError:
        raise UnreadableError("its JSON is nested too deep") from None
    except ValueError:
        raise UnreadableError("its JSON is broken") from None
    if not isinstance(document.get("items"), list):
        raise WrongKindError("it is another kind of document")
    items = _objects(document["items"])
    if len(items) > MAX_ENTRIES:
        raise UnreadableError(f"it has more than {MAX_ENTRIES:,} entries")
    notes.add("An entry that is no object was left out", count=len(document["items"]) - len(items))
    hubs = [hub for hub in _objects(document.get("hubs")) if _text(hub, "type").lower() == "websub"]
    return Feed(
        entries=[_entry(item, url, _text(document, "language"), notes) for item in items],
        title=_text(document, "title") or None,
        next_url=absolute_url(_text(document, "next_url"), url),
        self_url=absolute_url(_text(document, "feed_url"), url),
        hub_url=absolute_url(_text(hubs[0], "url"), url) if hubs else None,
        finished=document.get("expired") is True,
    )


def _entry(item: dict[str, Any], base: str, language: str, notes: Notes) -> FeedEntry:
    written = (_text(item, name) for name in ("date_published", "date_modified"))
    dates = (parse_date(text, notes, language) for text in written)
    text = _text(item, "content_text") or html_text(_text(item, "content_html"))
    authors = _objects(item.get("authors")) or _objects([item.get("author")])
    return FeedEntry(
        post_id=_text(item, "id"),
        published_at=next(filter(None, dates), None),
        title=_text(item, "title") or None,
        text=text or _text(item, "summary") or None,
        url=absolute_url(_text(item, "url") or _text(item, "external_url"), base),
        author=(_text(authors[0], "name") or None) if authors else None,
        carried=_carried(item, text, base, language),
    )


def _carried(item: dict[str, Any], text: str, base: str, language: str) -> Carried:
    tags = item["tags"] if isinstance(item.get("tags"), list) else []
    attachments = (
        (_text(each, "url"), _text(each, "mime_type"), _text(each, "size_in_bytes"))
        for each in _objects(item.get("attachments"))
    )
    return Carried(
        language_of(_text(item, "language") or language),
        categories_of(map(_storable, tags)),
        enclosures_of(attachments, base),
        links_in(_text(item, "content_html"), text, base),
    )


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(item: dict[str, Any], name: str) -> str:
    return _storable(item.get(name))


def _storable(value: Any) -> str:
    """Read text as it will be stored: without the NUL and lone surrogates that JSON can spell."""
    if not isinstance(value, str):
        return ""
    return value.replace("\0", "").encode("utf-8", "replace").decode().strip()
