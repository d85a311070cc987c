"""What a user asks of the stories. Any text is a query: what is not syntax is taken as words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nextpoll.dates import iso_seconds
from nextpoll.errors import NextpollError
from nextpoll.stories.tokens import UNSPACED, folded, normalised
from nextpoll.times import DAY
from nextpoll.webpages.urls import link_key

MAX_QUERY_CHARACTERS = 1000
MAX_QUERY_PARTS = 32

_PART = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?|([^\s"“”„]+))')
_LINK = re.compile(r"(?i:https?://|www\.)\S+|[\w-]+(?:\.[\w-]+)+/\S+")
_MARK = re.compile(r"[#$](\w*[^\W\d]\w*)|@\w+(?:[.@-][a-zA-Z0-9]+)*")
_GERMAN_ENDING = re.compile(r"(?<=.{6})(?:en|er|es|e)$")


@dataclass(frozen=True)
class QueryPart:
    """One thing to look for: ``words`` in a row, or any of ``marks``.

    A mark is a hashtag, a mention, a link, or ``=`` and the id of a post that is referred to.
    """

    words: str = ""
    marks: tuple[str, ...] = ()
    is_prefix: bool = False


@dataclass(frozen=True)
class Query:
    """A query asks for one part of each group in ``wanted``, and for none in ``unwanted``."""

    wanted: tuple[tuple[QueryPart, ...], ...] = ()
    unwanted: tuple[QueryPart, ...] = ()
    since: int | None = None
    until: int | None = None
    hashtag: str | None = None
    feed: str | None = None
    tags: tuple[str, ...] = ()


def searchable(text: pl.Expr) -> pl.Expr:
    """Fold a text, and make each unspaced character a word, so that a run is found as a phrase."""
    return folded(normalised(text)).str.replace_all(f"[{UNSPACED}]", " $0 ")


def inflections(word: str) -> set[str]:
    """Return the German forms of a long word. The index's stemmer knows the English ones."""
    base = _GERMAN_ENDING.sub("", word)
    return {base + end for end in ("", "e", "en", "er", "es")} if len(base) >= 6 else {word}


def parse_query(
    text: str,
    *,
    since: str = "",
    until: str = "",
    hashtag: str = "",
    feed: str = "",
    tags: Sequence[str] = (),
    may_be_empty: bool = False,
) -> Query:
    if len(text) + len(hashtag) > MAX_QUERY_CHARACTERS:
        raise NextpollError(f"The query is over {MAX_QUERY_CHARACTERS:,} characters. Shorten it.")
    text, hashtag, feed = (each.encode(errors="replace").decode() for each in (text, hashtag, feed))
    found = _PART.findall(text)
    if len(found) > MAX_QUERY_PARTS:
        raise NextpollError(f"The query has over {MAX_QUERY_PARTS} words. Shorten it.")
    written = pl.DataFrame({"text": [hashtag, *(phrase or word for _, phrase, word in found)]})
    forms = written.select(
        plain=folded(normalised(pl.col("text"))), words=searchable(pl.col("text"))
    )
    (tag, _), *spellings = forms.rows()
    wanted: list[tuple[QueryPart, ...]] = []
    unwanted: list[QueryPart] = []
    before = ""
    for (minus, _, word), (plain, words) in zip(found, spellings, strict=True):
        is_operator = word in ("OR", "AND", "NOT") and len(found) > 1
        if not is_operator and (part := _part(word, plain, words)):
            if minus or before == "NOT":
                unwanted.append(part)
            elif before == "OR" and wanted:
                wanted[-1] += (part,)
            else:
                wanted.append((part,))
        before = word
    query = Query(
        tuple(wanted),
        tuple(unwanted),
        _moment(since, "since", 0),
        _moment(until, "until", DAY - 1),
        f"#{tag.strip().strip('#$')}" if tag.strip() else None,
        feed.strip() or None,
        tuple(tags),
    )
    if query.since is not None and query.until is not None and query.since > query.until:
        raise NextpollError(f"'since' ({since}) is after 'until' ({until}). Swap them.")
    if not wanted and (text.strip() or (query == Query() and not may_be_empty)):
        raise NextpollError(
            "The query has nothing to look for. Give a word, #hashtag, @account or link."
        )
    return query


def _part(word: str, plain: str, words: str) -> QueryPart | None:
    """Read one piece of a query. ``word`` is as it was typed, and empty for a quoted phrase."""
    if _LINK.fullmatch(word) and (link := link_key(word)):
        return QueryPart(marks=(link,))
    if word and (mark := _MARK.match(plain)):
        return QueryPart(marks=(f"#{mark[1]}" if mark[1] else mark[0],))
    if not any(map(str.isalnum, words)):
        return None
    marks = (f"#{plain}", f"@{plain}", f"={word}") if word else ()
    return QueryPart(words, marks, is_prefix=word.endswith("*"))


def _moment(text: str, name: str, into_day: int) -> int | None:
    if not (text := text.strip()):
        return None
    if (seconds := iso_seconds(text)) is None:
        raise NextpollError(
            f"{text[:40]!r} is no time for '{name}'. Write 2024-05-31 or 2024-05-31T14:00:00Z."
        )
    return int(seconds) + into_day * (len(text) <= len("2024-05-31"))
