"""Turns a post's HTML into plain text and excerpts. For pages, see ``webpages.visible_text``."""

import html
import re
from html.entities import html5

REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,31});")

_UNSEEN = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)", re.I | re.DOTALL)
_BREAK = re.compile(r"</?(?:p|br|div|li|h[1-6]|t[rdh]|blockquote|pre|hr|d[dt])\b[^<>]*>", re.I)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_FORMATTING = "a|abbr|b|cite|code|del|div|em|font|h[1-6]|i|mark|p|q|s|small|span|strong|su[bp]|u"
_FORMATTED = re.compile(rf"<({_FORMATTING})(?:\s[^<>]*)?>([^<]*\w[^<]*)</\1\s*>", re.IGNORECASE)
# An image with its address, or a break that touches a word. With spaces around it, it is quoted.
_DECORATION = re.compile(r"<img\s[^<>]*src=[^<>]*>|(?<=\w)<br\s*/?>|<br\s*/?>(?=\w)", re.I)
_DEEPEST_FORMATTING = 8
# What stands between the headline and the site's name in a page's title.
_BEFORE_SITE = "-|·»\u2013\u2014"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def html_text(markup: str) -> str:
    """Give the text, one line per block. A tree per post would cost more than its fetch does.

    The ids of some stored posts are digests of this text, so a change would store them twice.
    """
    if "<" in markup:
        markup = _TAG.sub("", _BREAK.sub("\0", _UNSEEN.sub("", markup)))
    blocks = with_characters(markup).split("\0")
    return "\n".join([" ".join(words) for words in map(str.split, blocks) if words])


def title_text(title: str) -> str:
    """Give a title's text. RSS does not say whether it is HTML, so only formatting is taken out.

    Markup that the title speaks of must survive, as in ``List<int>`` or ``Why </div> matters``.
    """
    if "<" in title:
        title = _DECORATION.sub(" ", title)
        for _ in range(_DEEPEST_FORMATTING):
            title = _FORMATTED.sub(_inner_text, title)
    return " ".join(with_characters(title).split())


def _inner_text(element: re.Match[str]) -> str:
    return f" {element[2]} " if _BREAK.match(element[0]) else element[2]


def with_characters(text: str) -> str:
    """Replace each ``REFERENCE``. Most texts have none, or none but the ampersand's own."""
    if text.count("&") == text.count("&amp;"):
        return text.replace("&amp;", "&")
    return REFERENCE.sub(character, text)


def character(reference: re.Match[str]) -> str:
    """Give what a match of ``REFERENCE`` stands for. An unknown name stays as it is."""
    text = reference[0]
    return html.unescape(text) if text.startswith("&#") else html5.get(text[1:], text)


def with_article(text: str, article: str, title: str | None) -> str:
    """Give what is shown below a post's title: its text, and then its article.

    A teaser that the article repeats is left out, and so is the headline that opens the article.
    """
    if text.rstrip(" .…") in article:
        text = ""
    opening, _, rest = article.partition("\n")
    if opening and title and _is_headline(opening, title):
        article = rest
    return f"{text}\n{article}".strip()


def _is_headline(line: str, title: str) -> bool:
    line, title = (" ".join(each.casefold().split()) for each in (line, title))
    return title == line or title.startswith(tuple(f"{line} {mark} " for mark in _BEFORE_SITE))


def fit_for_xml(text: str) -> str:
    """Remove the characters that XML cannot hold."""
    return _NOT_IN_XML.sub("", text)


def one_line(text: str) -> str:
    """Put a text on one line, without the control characters that a terminal would obey."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def shortened(value: str, length: int = 50) -> str:
    return value if len(value) <= length else f"{value[: length - 1]}…"


def excerpt(text: str, length: int = 200) -> str:
    """Give the start of a text as one line that is safe to show."""
    return shortened(one_line(with_characters(text[: 4 * length])), length)
