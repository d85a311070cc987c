"""Splits English, German and other text into words."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from nextpoll.stopwords import FUNCTION_WORDS

_STEM_LENGTH = 7
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W\d_{_UNSPACED}][^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_UMLAUTS = str.maketrans("äöüß", "aous")
_URL_PART = re.compile(r"[/_.?&=-]|$")
_EXTENSION = re.compile(r"\.(?:x?html?|php|aspx?)$")


def words(text: str) -> list[str]:
    """Split a text into lower-case words, without stop words."""
    return [word for word in WORD.findall(text.lower()) if word not in FUNCTION_WORDS]


def stem(word: str) -> str:
    """Cut a lower-case word to what its forms share. It is crude, but needs no language."""
    if len(word) > 3:
        word = word.removesuffix("s")
    for ending in ("en", "e"):
        if len(word) - len(ending) >= 4:
            word = word.removesuffix(ending)
    return word[:_STEM_LENGTH] if word.isascii() else word[:_STEM_LENGTH].translate(_UMLAUTS)


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def as_written(wanted: Iterable[str], text: str) -> list[str]:
    """Find the first word of the text that has each stem."""
    first = {stem(word): word for word in reversed(words(text))}
    return [first[each] for each in wanted if each in first]


def url_terms(url: str) -> list[str]:
    """List each beginning of the URL, marked with ``^``, and the words in its path."""
    address = _EXTENSION.sub("", unquote(url.partition("://")[2]))
    host, _, path = address.partition("/")
    beginnings = [f"^{host}/{path[: part.start()]}" for part in _URL_PART.finditer(path)]
    return [f"^{host}", *beginnings[:12], *stems(path)]
