"""Writes the outlines of a broken OPML file anew, since an XML parser would drop some unseen."""

import re
from xml.sax.saxutils import quoteattr

from nextpoll.feeds.markup import MAX_DEPTH
from nextpoll.post_text import REFERENCE, character, fit_for_xml

_MARKS = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)(outline|body|opml)\b", re.IGNORECASE | re.DOTALL)
# In a value, anything may stand but what looks like the start of an attribute that we read.
_NAME = re.compile(
    r"""(?:^|(?<=[\s"'\u201d]))(text|title|type|xmlurl|htmlurl|url|category)\s*=\s*"""
    r"""|(?<=["'\u201d]\s)([\w:.-]{1,40})=(?=["'])""",
    re.IGNORECASE,
)
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u201d": "\u201d"}
_CUT = "cut"


def is_cut(values: dict[str, str]) -> bool:
    """Tell whether the file ends in the middle of this outline."""
    return _CUT in values


def repaired_opml(text: str) -> str:
    """Return well-formed OPML. Bare quotes, bare ``<`` and missing end tags lose nothing."""
    marks = list(_MARKS.finditer(text))
    parts, open_folders = ["<opml>"], 0
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=True):
        if (mark[2] or "").lower() != "outline":
            continue
        if mark[1]:
            parts += ["</outline>"] * min(open_folders, 1)
            open_folders = max(open_folders - 1, 0)
            continue
        tag, is_whole, _ = text[mark.end() : end].rpartition(">")
        values = _attributes(tag.removesuffix("/") if is_whole else text[mark.end() : end])
        values |= {_CUT: ""} if end == len(text) and not is_whole else {}
        # A feed holds others only if an end tag says so, which one without a slash may lack.
        is_closed_next = text[end : end + 9].lower() == "</outline"
        opens = not tag.endswith("/") and ("xmlurl" not in values or is_closed_next)
        opens = opens and open_folders < MAX_DEPTH - 2
        written = "".join(f" {name}={quoteattr(value)}" for name, value in values.items())
        parts.append(f"<outline{written}{'' if opens else '/'}>")
        open_folders += opens
    return fit_for_xml("".join([*parts, "</outline>" * open_folders, "</opml>"]))


def _attributes(tag: str) -> dict[str, str]:
    names = list(_NAME.finditer(tag))
    values: dict[str, str] = {}
    for name, end in zip(names, [*(each.start() for each in names[1:]), len(tag)], strict=False):
        value = tag[name.end() : end].strip()
        if closing := _QUOTES.get(value[:1]):
            value = value[1 : value.rfind(closing) or None] if closing in value[1:] else value[1:]
        if name[1]:
            values.setdefault(name[1].lower(), REFERENCE.sub(character, value))
    return values
