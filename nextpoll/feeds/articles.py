"""Takes an article's main text from its page, or says why there is none."""

import logging
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from nextpoll.webpages.documents import TooDeeplyNestedError, is_document, parse_html
from nextpoll.webpages.impostors import impostor_in

MAX_ARTICLE_BYTES = 10 * 2**20
# Without scripts, pictures and menus. The extraction's time grows faster than their number.
MAX_ARTICLE_TAGS = 50_000

# What cannot be part of an article is dropped first, by a parser that is much the faster.
_NO_TEXT = ["script", "style", "svg", "template", "nav", "link", "meta", "source", "img", "select"]
_LONGEST_TITLE = 1000
# A wall shows so much of an article at most.
_TEASER_CHARACTERS = 1500
_DECLARED_PAID = re.compile(r'"isAccessibleForFree"\s*:\s*"?false', re.IGNORECASE)
_WALL_MARKUP = '[class*="paywall" i],[id*="paywall" i],[class*="regwall" i],[data-paywall]'
_WALL_WORDS = re.compile(
    r"(?:subscribe|sign in|log in|register)(?: now| today)? to (?:continue|keep|read|unlock)|"
    r"to (?:continue|keep) reading,? (?:please )?(?:subscribe|sign in|log in|register)|"
    r"(?:for|to) (?:paid |paying |our )?(?:subscribers|members) only|"
    r"for (?:paid|paying) subscribers|"
    r"only (?:available )?(?:for|to) (?:paid )?subscribers|your (?:limit of )?free articles|"
    r"nur für abonnent|weiterlesen mit|réservée? aux abonnés|(?:solo|exclusivo) para suscriptores|"
    r"riservato agli abbonati|exclusivo para assinantes",
    re.IGNORECASE,
)
_CONSENT_WORDS = re.compile(
    r"we (?:and our partners )?use cookies|before you continue|enable javascript|"
    r"wir (?:verwenden|nutzen) cookies|nous utilisons des cookies",
    re.IGNORECASE,
)


class Article(NamedTuple):
    title: str | None
    text: str


class NoArticleError(Exception):
    """A page gives no article. The message is a clause that says why."""


def read_article(
    url: str, status: int, headers: Mapping[str, str], body: bytes, is_subscriber: bool = False
) -> Article:
    """Read a reply of any status, or raise ``NoArticleError``. ``headers`` have lower-case names.

    A page that declares itself paid for is left alone, even if it only hides its text, unless
    it was asked for with the secret of one who ``is_subscriber``.
    """
    content_type = headers.get("content-type", "")
    if status >= 300:
        _refuse_impostor(url, status, headers, body)
        walls = {401: "it is behind a login", 402: "it is behind a paywall"}
        raise NoArticleError(walls.get(status, f"the server answered {status}"))
    if not is_document(content_type, body):
        raise NoArticleError("it is not a web page")
    try:
        tree = parse_html(html_to_unicode(content_type, body)[1].replace("\0", ""))
    except TooDeeplyNestedError as error:
        raise NoArticleError(str(error)) from None
    if _is_declared_paid(tree) and not is_subscriber:
        raise NoArticleError("it is behind a paywall")
    title, text = _title(tree), _main_text(tree)
    if len(text) <= 2 * _TEASER_CHARACTERS:
        _refuse_impostor(url, status, headers, body)
    if len(text) <= _TEASER_CHARACTERS and _shows_a_wall(tree, text):
        raise NoArticleError("it is behind a paywall")
    if len(text) <= _TEASER_CHARACTERS // 3 and _CONSENT_WORDS.search(text):
        raise NoArticleError("it asks for cookies or JavaScript")
    if not text:
        raise NoArticleError("no article was found on it")
    return Article(title, text)


def article_summary(counts: Mapping[str, int]) -> str:
    """Return one line on articles, whose requests are no polls."""
    words = {"left": "left as teasers", "waiting": "waiting", "requests": "requests"}
    parts = "".join(f", {word}: {counts[name]:,}" for name, word in words.items() if counts[name])
    return f"Articles stored: {counts['stored']:,}{parts}."


def _refuse_impostor(url: str, status: int, headers: Mapping[str, str], body: bytes) -> None:
    if kind := impostor_in(url, status, headers, body):
        raise NoArticleError(f"it answers with {kind}")


def _is_declared_paid(tree: LexborHTMLParser) -> bool:
    scripts = tree.css('script[type*="ld+json" i]')
    return any(_DECLARED_PAID.search(script.text()) for script in scripts) or bool(
        tree.css_first('meta[property="article:content_tier"][content="locked" i]')
        or tree.css_first('meta[itemprop="isAccessibleForFree"][content="false" i]')
    )


def _shows_a_wall(tree: LexborHTMLParser, text: str) -> bool:
    """Tell whether a short text ends at a wall. Free pages have empty places for one, too."""
    walls = (node for node in tree.css(_WALL_MARKUP) if node.tag not in ("html", "body"))
    offers = re.compile(r"subscri|abonn|\babo\b|suscri|abbona|assin|(?:log|sign) ?in", re.I)
    main = tree.css_first("article, main")
    said = f"{text} {main.text(separator=' ') if main else ''}"
    return bool(_WALL_WORDS.search(said)) or any(offers.search(wall.text()) for wall in walls)


def _title(tree: LexborHTMLParser) -> str | None:
    stated = tree.css_first('meta[property="og:title"][content]')
    heading = tree.css_first("article h1, main h1") or tree.css_first("title")
    text = stated.attributes["content"] if stated else heading.text() if heading else None
    return " ".join((text or "").split())[:_LONGEST_TITLE] or None


def _main_text(tree: LexborHTMLParser) -> str:
    tree.strip_tags(_NO_TEXT, recursive=True)
    html = tree.html or ""
    if html.count("<") - html.count("</") > MAX_ARTICLE_TAGS:
        raise NoArticleError(f"it has more than the limit of {MAX_ARTICLE_TAGS:,} elements")
    return (_extractor()(html, fast=True, include_comments=False) or "").strip()


@cache
def _extractor() -> Callable[..., str | None]:
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL + 1)  # It reports each empty page.
    # Its own downloader, which is not used, warns that it lacks a library for SOCKS.
    with warnings.catch_warnings(action="ignore"):
        from trafilatura import extract
    return extract
