"""Reads RSS 0.9 to 2.0 and Atom. Feeds mix their elements freely, so one reader takes both."""

import base64
import contextlib
import re
from functools import lru_cache

from lxml import etree

from nextpoll.dates.written import WEEKDAYS
from nextpoll.feeds.carried import categories_of, enclosures_of, language_of, links_in
from nextpoll.feeds.dates import parse_date
from nextpoll.feeds.feed import MAX_ENTRIES, Feed, FeedEntry, absolute_url
from nextpoll.feeds.markup import Element, UnreadableError, parse_xml
from nextpoll.notes import Notes
from nextpoll.post_text import fit_for_xml, html_text, title_text
from nextpoll.posts import Carried, Enclosure
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

Children = dict[str, list[Element]]

# By a part of the namespace's URL, since publishers vary the rest.
_PREFIXES = {
    "atompub/tombstones": "at:",
    "/atom": "",
    "rss/1.0/modules/content": "content:",
    "rss/1.0/modules/slash": "slash:",
    "rss/1.0/modules/syndication": "sy:",
    "purl.org/dc/": "dc:",
    "yahoo.com/mrss": "media:",
    "wellformedweb.org/commentapi": "wfw:",
    "syndication/thread": "thr:",
    "itunes.com": "itunes:",
    "1999/xhtml": "xhtml:",
}
_RSS_NAMESPACE = re.compile(r"purl.org/rss/1.0/?$|netscape.com|userland.com|harvard.edu|rssboard")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_RDF_ABOUT = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about"
_DATES = (
    *("pubdate", "published", "issued", "dc:date", "dc:issued", "dc:created", "created", "date"),
    *("updated", "modified", "dc:modified"),
)
_TEXTS = (
    "content:encoded",
    "content",
    "xhtml:body",
    "xhtml:div",
    "description",
    "summary",
    "dc:description",
)
# Atom encodes content of such a type in Base64.
_BINARY = re.compile(r"(?!text/)\w+/[\w.+-]+(?<![/+]xml)")
_AUTHORS = ("dc:creator", "dc:author", "author", "itunes:author")
_PERIODS = {"hourly": HOUR, "daily": DAY, "weekly": WEEK, "monthly": 30 * DAY, "yearly": 365 * DAY}


def parse_xml_feed(text: str, url: str, notes: Notes) -> Feed:
    root = parse_xml(text, "rss|feed|RDF", notes)
    top = _children(root)
    channel = top.get("channel", [root])[0]
    head = _children(channel)
    base = _base(channel, _base(root, url)) if channel is not root else _base(root, url)
    # At any depth: after a repair, entries can sit inside an element that was left open.
    items = list(root.iter("{*}entry" if _name(root.tag) == "feed" else "{*}item"))
    if len(items) > MAX_ENTRIES:
        raise UnreadableError(f"it has more than {MAX_ENTRIES:,} entries")
    links = _links(head, base)
    generator = head.get("generator", [])
    language = _text(head, "language", "dc:language") or channel.get(_XML_LANG)
    deleted = (each.get("ref", "").strip() for each in head.get("at:deleted-entry", ()))
    return Feed(
        deleted_ids=list(filter(None, deleted)),
        entries=[_entry(item, base, language, notes) for item in items],
        title=_title(head),
        next_url=links.get("next") or links.get("prev-archive"),
        self_url=links.get("self"),
        hub_url=links.get("hub"),
        new_url=absolute_url(_text(head, "itunes:new-feed-url"), base),
        generator=" ".join(f"{found.text} {found.get('uri')}" for found in generator).lower(),
        ttl_seconds=_ttl_seconds(head),
        skipped_hours=_skipped_hours(head),
    )


def _entry(item: Element, base: str, language: str | None, notes: Notes) -> FeedEntry:
    fields = _children(item)
    for group in fields.get("media:group", ()):
        fields = _children(group) | fields
    base = _base(item, base)
    links = _links(fields, base)
    guid = _text(fields, "guid", "id") or item.get(_RDF_ABOUT) or ""
    is_permalink = "guid" in fields and fields["guid"][0].get("isPermaLink") != "false"
    url = links.get("alternate") or (absolute_url(guid, "") if is_permalink else None)
    published_at = _date(fields, notes, language)
    comments = _number(_text(fields, "slash:comments", "thr:total"))
    parents = fields.get("thr:in-reply-to")
    text, text_links, text_language = _body(fields, base)
    language = text_language or item.get(_XML_LANG) or _text(fields, "dc:language") or language
    return FeedEntry(
        post_id=guid,
        published_at=published_at,
        title=_title(fields),
        text=text,
        url=url or links.get("enclosure"),
        author=_author(fields),
        reply_to=parents[0].get("ref") if parents else None,
        reactions={} if comments is None else {"comments": comments},
        carried=Carried(
            language_of(language), _categories(fields), _enclosures(fields, base), text_links
        ),
        comments_url=absolute_url(_text(fields, "wfw:commentrss"), base) or links.get("replies"),
    )


@lru_cache(maxsize=1024)
def _name(tag: str) -> str:
    """Name an element in lower case, with the customary prefix. RSS's and Atom's own have none."""
    namespace, _, local = tag.lower().rpartition("}")
    if not namespace or _RSS_NAMESPACE.search(namespace):
        return local.removeprefix("atom:")  # A prefix that was never declared stays in the name.
    return next((short for part, short in _PREFIXES.items() if part in namespace), "?:") + local


def _children(parent: Element) -> Children:
    children: Children = {}
    for child in parent.iterchildren(etree.Element):
        if (name := _name(child.tag)) in children:
            children[name].append(child)
        else:
            children[name] = [child]
    return children


def _base(element: Element, outer: str) -> str:
    own = element.get(_XML_BASE)
    return (absolute_url(own, outer) or outer) if own else outer


def _text(fields: Children, *names: str) -> str | None:
    for name in names:
        if name in fields:
            for element in fields[name]:
                if text := (element.text or "").strip():
                    return text
    return None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


def _markup(element: Element) -> str:
    if len(element):
        written = etree.tostring(element, encoding="unicode", with_tail=False)
        return re.sub(r"(</?)\w+:", r"\1", written)
    if element.keys() and (
        element.get("mode") == "base64" or _BINARY.fullmatch(element.get("type", ""))
    ):
        with contextlib.suppress(ValueError):  # It was not encoded after all.
            content = base64.b64decode("".join((element.text or "").split()), validate=True)
            text = content.decode(errors="replace")
            return "" if "\0" in text or "\ufffd" in text else fit_for_xml(text)
    return element.text or ""


def _is_plain(element: Element) -> bool:
    return element.get("type") in ("text", "text/plain") and not len(element)


def _title(fields: Children) -> str | None:
    for element in fields.get("title") or fields.get("dc:title") or fields.get("media:title") or ():
        markup = _markup(element)
        if _is_plain(element):
            return " ".join(markup.split()) or None
        is_html = len(element) or "html" in element.get("type", "")
        return (" ".join(html_text(markup).split()) if is_html else title_text(markup)) or None
    return None


def _body(fields: Children, base: str) -> tuple[str | None, tuple[str, ...], str | None]:
    """Return an entry's text, the links in it, and its language if it states one."""
    for name in _TEXTS:
        for element in fields.get(name, ()):
            markup = _markup(element)
            if text := markup.strip() if _is_plain(element) else html_text(markup):
                return text, links_in(markup, text, _base(element, base)), element.get(_XML_LANG)
    plain = _text(fields, "media:description", "itunes:summary")
    return plain, links_in("", plain or "", base), None


def _date(fields: Children, notes: Notes, language: str | None) -> int | None:
    for name in _DATES:
        if name in fields and (date := parse_date(fields[name][0].text or "", notes, language)):
            return date
    return None


def _categories(fields: Children) -> tuple[str, ...]:
    if "category" not in fields and "dc:subject" not in fields:
        return ()
    stated = fields.get("category", []) + fields.get("dc:subject", [])
    return categories_of(each.get("label") or each.get("term") or each.text for each in stated)


def _enclosures(fields: Children, base: str) -> tuple[Enclosure, ...]:
    stated = fields.get("enclosure", []) + fields.get("media:content", [])
    for link in fields.get("link", ()):
        if link.get("rel") == "enclosure":
            stated.append(link)
    if not stated:
        return ()
    written = (
        (e.get("url") or e.get("href"), e.get("type"), e.get("length") or e.get("fileSize"))
        for e in stated
    )
    return enclosures_of(written, base)


def _author(fields: Children) -> str | None:
    for person in fields.get("author", ()):
        if name := _text(_children(person), "name"):
            return name
    return _text(fields, *_AUTHORS)


def _links(fields: Children, base: str) -> dict[str, str]:
    """Find the first URL of each relation."""
    links: dict[str, str] = {}
    for link in (*fields.get("link", ()), *fields.get("enclosure", ())):
        relation = "enclosure" if link.get("url") else link.get("rel", "alternate")
        if relation in links or (relation == "replies" and "html" in link.get("type", "")):
            continue
        if url := absolute_url(link.get("href") or link.get("url") or link.text, _base(link, base)):
            links[relation] = url
    return links


def _ttl_seconds(head: Children) -> int:
    period = _PERIODS.get((_text(head, "sy:updateperiod") or "").lower(), 0)
    frequency = _number(_text(head, "sy:updatefrequency")) or 1
    return (_number(_text(head, "ttl")) or 0) * MINUTE or period // frequency


def _skipped_hours(head: Children) -> int:
    def listed(name: str) -> set[str]:
        return {(item.text or "").strip().lower() for items in head.get(name, ()) for item in items}

    hours = {hour % 24 for hour in map(_number, listed("skiphours")) if hour is not None}
    days = listed("skipdays")
    if not hours and not days:
        return 0
    week = range(WEEK // HOUR)
    return sum(1 << hour for hour in week if hour % 24 in hours or WEEKDAYS[hour // 24] in days)
