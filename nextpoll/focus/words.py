"""Splits English, German and other text into words."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_ENGLISH = """
    about after all also an and any are as at be because been before being between both but by can
    could did do does each for from had has have he her here him his how if in into is it its just
    may me more most must my no nor not of on only or other our out over same she should so some
    such than that the their them then there these they this those through to too under up us very
    was we were what when where which while who why will with would you your
"""
_GERMAN = """
    aber alle allem allen aller alles als am auch auf aus bei beim bereits bis da dabei damit dann
    das dass daß dem den denn der deren des dessen die dies diese diesem diesen dieser dieses doch
    dort du durch ein eine einem einen einer eines er es etwa für gegen haben hat hatte hier ich ihm
    ihn ihr ihre ihrem ihren ihrer im ist jede jedem jeden jeder jedes jedoch kann kein keine können
    man mehr mit muss müssen nach nicht noch nun nur ob oder ohne schon sehr sein seine seinem
    seinen seiner selbst sich sie sind soll sollte sondern sowie über um und uns unter vom von vor
    war waren weil welche wenn wer werden wie wieder wir wird wo wurde wurden zu zum zur zwischen
"""
STOP_WORDS = frozenset(f"{_ENGLISH} {_GERMAN}".split())

_STEM_LENGTH = 7
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W\d_{_UNSPACED}][^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_UMLAUTS = str.maketrans("äöüß", "aous")
_URL_PART = re.compile(r"[/_.?&=-]|$")
_EXTENSION = re.compile(r"\.(?:x?html?|php|aspx?)$")


def words(text: str) -> list[str]:
    """In lower case, without stop words."""
    return [word for word in WORD.findall(text.lower()) if word not in STOP_WORDS]


def stem(word: str) -> str:
    """What the forms of a lower-case word share. Crude, but it needs no language to be named."""
    if len(word) > 3:
        word = word.removesuffix("s")
    for ending in ("en", "e"):
        if len(word) - len(ending) >= 4:
            word = word.removesuffix(ending)
    return word[:_STEM_LENGTH] if word.isascii() else word[:_STEM_LENGTH].translate(_UMLAUTS)


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def as_written(wanted: Iterable[str], text: str) -> list[str]:
    """The first word of the text that has each stem."""
    first = {stem(word): word for word in reversed(words(text))}
    return [first[each] for each in wanted if each in first]


def url_terms(url: str) -> list[str]:
    """Each beginning of the URL, marked with ``^``, and the words in its path."""
    address = _EXTENSION.sub("", unquote(url.partition("://")[2]))
    host, _, path = address.partition("/")
    beginnings = [f"^{host}/{path[: part.start()]}" for part in _URL_PART.finditer(path)]
    return [f"^{host}", *beginnings[:12], *stems(path)]
