"""From a web directory's categories to search keywords, and seeded samples of what they find."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar
from urllib.parse import unquote

from nextpoll.webpages.urls import authority_of, path_segments

Item = TypeVar("Item")

MIN_TERM_LENGTH = 3

# Relative links that a server answers at any depth lead down for ever.
_MAX_REPEATS = 3
_MAX_URL_LENGTH = 1000
_INDEX_PAGE = re.compile(r"index\.\w{2,5}")


def category_path(url: str, start: str) -> str | None:
    """Return the part of a canonical URL's path below the directory's start, if it is below."""
    if authority_of(url) != authority_of(start) or len(url) > _MAX_URL_LENGTH:
        return None
    above, segments = _segments(start), _segments(url)
    below = segments[len(above) :]
    if segments[: len(above)] != above or not below:
        return None
    return "/".join(below) if max(Counter(below).values()) <= _MAX_REPEATS else None


def directory_keywords(paths: Iterable[str], seed: int) -> list[str]:
    """List the terms that occur more than once in the paths, each in its commonest spelling.

    Their order is random and does not depend on the other terms, so any prefix is a fair sample.
    """
    terms = Counter(_term(segment) for path in paths for segment in path.split("/"))
    occurrences: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for term, count in sorted(terms.items(), key=lambda counted: (-counted[1], counted[0])):
        occurrences[term.casefold()] += count
        spellings.setdefault(term.casefold(), term)
    kept = [
        term
        for folded, term in spellings.items()
        if occurrences[folded] > 1 and len(term) >= MIN_TERM_LENGTH
    ]
    return seeded_order(kept, seed, str.casefold)


def distinct_keywords(lines: Iterable[str]) -> list[str]:
    """List a user's own keywords, in their order, each once whatever its case."""
    first: dict[str, str] = {}
    for line in lines:
        if keyword := " ".join(line.split()):
            first.setdefault(keyword.casefold(), keyword)
    return list(first.values())


def seeded_order(items: Iterable[Item], seed: int, name: Callable[[Item], str]) -> list[Item]:
    # By hash, not by shuffle: an item's place must not depend on the order in which they came.
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed}:{name(item)}".encode()).digest())


def _segments(url: str) -> list[str]:
    segments = [each for each in path_segments(url) if each]
    return segments[:-1] if segments and _INDEX_PAGE.fullmatch(segments[-1]) else segments


def _term(segment: str) -> str:
    text = unicodedata.normalize("NFC", unquote(segment)).replace("_", " ")
    return "".join(letter for letter in " ".join(text.split()) if letter >= " ")
