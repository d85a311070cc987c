"""Reads what an entry carries besides its text: enclosures, categories and links."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from nextpoll.feeds.feed import web_url
from nextpoll.posts import Enclosure

# Of each kind, for one entry. The rest is left out.
MOST_CARRIED = 1000
_LONGEST_LABEL = 200

_HREF = re.compile(r"""<[aA]\s(?:[^<>]{0,1000}?\s)??(?i:href)\s*=\s*["']?([^"'<>\s#][^"<>\s]*)""")
_BARE_LINK = re.compile(r"""https?://[^\s<>"]*[^\s<>"'.,;:!?)\]…]""")
_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8}){0,3})\s*")


def links_in(markup: str, text: str, base: str) -> tuple[str, ...]:
    """List each web address that the markup links to or its text spells out, once."""
    references = dict.fromkeys(_HREF.findall(markup))
    links = [_link(reference, base) for reference in islice(references, MOST_CARRIED)]
    if "://" in text:
        # An address in a link's own text is mostly that link, cut short.
        spelled = islice(_BARE_LINK.finditer(text), MOST_CARRIED)
        linked = " ".join(filter(None, links))
        links += [web_url(found[0], base) for found in spelled if found[0] not in linked]
    return tuple(dict.fromkeys(filter(None, links)))[:MOST_CARRIED]


@lru_cache(maxsize=4096)
def _link(reference: str, base: str) -> str | None:
    # In single quotes, the address ends at the first. In double quotes, it may hold some.
    address = reference.removesuffix("/") if reference.endswith("'/") else reference
    return web_url(_unescaped(address.removesuffix("'")), base)


def _unescaped(address: str) -> str:
    # Only references that are closed: in an address, "&copy=1" is a parameter.
    return re.sub(r"&#?\w+;", lambda found: html.unescape(found[0]), address)


def enclosures_of(
    stated: Iterable[tuple[str | None, str | None, str | None]], base: str
) -> tuple[Enclosure, ...]:
    """Make enclosures of each address, media type and length in bytes, as they are written."""
    found: dict[str, Enclosure] = {}
    for reference, media_type, length in islice(stated, MOST_CARRIED):
        if url := web_url(reference, base):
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
    return " ".join(_unescaped(text or "").split())[:_LONGEST_LABEL]
