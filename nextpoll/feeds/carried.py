"""Reads what an entry carries besides its text: enclosures, categories and links."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import cast

from nextpoll.feeds.feed import absolute_url
from nextpoll.post_text import with_characters
from nextpoll.posts import Enclosure

# Of each kind, for one entry. The rest is left out.
MOST_CARRIED = 1000
_LONGEST_LABEL = 200

_HREF = re.compile(
    r"""<[aA]\s(?:[^<>]{0,1000}?\s)??(?i:href)\s*=\s*(?:"([^"<>]*)"|'([^'<>]*)'|([^\s"'<>]+))"""
)
_BARE_LINK = re.compile(r"""https?://[^\s<>"]*[^\s<>"'.,;:!?)\]…]""")
_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8}){0,3})\s*")


def links_in(markup: str, text: str, base: str) -> tuple[str, ...]:
    """List each web address that the markup links to or its text spells out, once."""
    links: dict[str | None, None] = {}
    for double, single, bare in _HREF.findall(markup):
        links[_link(double or single or bare, base)] = None
    links.pop(None, None)
    if "://" in text:
        # An address in a link's own text is mostly that link, cut short.
        linked = " ".join(map(str, islice(links, MOST_CARRIED)))
        for found in islice(_BARE_LINK.finditer(text), MOST_CARRIED):
            if found[0] not in linked and absolute_url(found[0], base):
                links[found[0]] = None
    return cast(tuple[str, ...], tuple(links)[:MOST_CARRIED])


@lru_cache(maxsize=4096)
def _link(reference: str, base: str) -> str | None:
    return None if reference.startswith("#") else absolute_url(with_characters(reference), base)


def enclosures_of(
    stated: Iterable[tuple[str | None, str | None, str | None]], base: str
) -> tuple[Enclosure, ...]:
    """Make enclosures of each address, media type and length in bytes, as they are written."""
    found: dict[str, Enclosure] = {}
    for reference, media_type, length in islice(stated, MOST_CARRIED):
        if url := absolute_url(reference, base):
            digits = (length or "").strip()
            # Publishers write 0 for a length that they do not know.
            size = int(digits) if digits.isdecimal() and len(digits) < 16 else 0
            found.setdefault(url, Enclosure(url, _label(media_type) or None, size or None))
    return tuple(found.values())


def categories_of(stated: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_label, islice(stated, MOST_CARRIED)))))


@lru_cache(maxsize=256)
def language_of(stated: str | None) -> str | None:
    """Return a language tag in lower case, such as ``en-us``, if that is what was stated."""
    tag = _LANGUAGE.fullmatch(stated or "")
    return f"{tag[1]}{tag[2]}".replace("_", "-").lower() if tag else None


def _label(text: str | None) -> str:
    return " ".join(with_characters(text or "").split())[:_LONGEST_LABEL]
