"""Turns the HTML of a post into plain text. For whole pages, see ``webpages.visible_text``."""

import html
import re
from html.entities import html5

REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,31});")

_UNSEEN = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)", re.I | re.DOTALL)
_BREAK = re.compile(r"</?(?:p|br|div|li|h[1-6]|t[rdh]|blockquote|pre|hr|d[dt])\b[^<>]*>", re.I)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_CERTAINLY_HTML = re.compile(r"</[A-Za-z]\w*>|<(?:br|img)\b[^<>]*>", re.IGNORECASE)


def html_text(markup: str) -> str:
    """Give the text, one line per block. A tree per post would cost more than its fetch does.

    The ids of some stored posts are digests of this text, so a change would store them twice.
    """
    if "<" in markup:
        markup = _TAG.sub("", _BREAK.sub("\0", _UNSEEN.sub("", markup)))
    blocks = REFERENCE.sub(character, markup).split("\0")
    return "\n".join([" ".join(words) for words in map(str.split, blocks) if words])


def title_text(title: str) -> str:
    """Give a title's text. RSS does not say whether it is HTML, so ``List<int>`` must survive."""
    text = html_text(title) if _CERTAINLY_HTML.search(title) else REFERENCE.sub(character, title)
    return " ".join(text.split())


def character(reference: re.Match[str]) -> str:
    """Give what a match of ``REFERENCE`` stands for. An unknown name stays as it is."""
    text = reference[0]
    return html.unescape(text) if text.startswith("&#") else html5.get(text[1:], text)
