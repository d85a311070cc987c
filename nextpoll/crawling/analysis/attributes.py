"""A page's metadata with the spellings of its keys and values merged."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from w3lib.encoding import resolve_encoding

MAX_VALUES = 30

_ALIASES = {
    "html:lang": "language",
    "lang": "language",
    "content-language": "language",
    "http-equiv:content-language": "language",
    "header:content-language": "language",
    "http-equiv:content-type": "content-type",
    "header:content-type": "content-type",
    "html:encoding": "encoding",
    "html:charset": "encoding",
    "charset": "encoding",
    "keyword": "keywords",
    "robot": "robots",
}
# These describe one answer of the server, and would group pages by when they were fetched.
_TRANSPORT = re.compile(
    r"header:(date|age|expires|etag|last-modified|content-length|content-encoding|connection|"
    r"keep-alive|transfer-encoding|accept-ranges)"
)
_SEPARATORS = re.compile(r"\s*[,;]\s*")


def merged_attributes(metadata: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Merge a page's metadata into attributes, each with its distinct values, sorted."""
    merged: dict[str, dict[str, None]] = defaultdict(dict)
    for key, values in metadata.items():
        attribute = _attribute(key)
        if attribute and not _TRANSPORT.fullmatch(attribute):
            spell = _SPELLINGS.get(attribute, lambda value: [value])
            for value in values:
                spelled = spell(" ".join(value.casefold().split()))
                merged[attribute].update(dict.fromkeys(filter(None, spelled)))
    return {name: sorted([*values][:MAX_VALUES]) for name, values in merged.items() if values}


def _attribute(key: str) -> str:
    key = re.sub(r"^dc(?:terms)?[.:]", "dc.", key.strip().lower())
    key = re.sub(r"^(og|twitter)[._]", r"\1:", key)
    return _ALIASES.get(key, key)


def _languages(value: str) -> list[str]:
    return _SEPARATORS.split(value.replace("_", "-"))


def _directives(value: str) -> list[str]:
    """Normalise a list whose order means nothing, and which is one setting as a whole."""
    parts = re.split(r"[\s,;]+", re.sub(r"\s*([=:])\s*", r"\1", value))
    return [", ".join(sorted({part.removesuffix(".0") for part in parts if part}))]


_SPELLINGS: dict[str, Callable[[str], list[str]]] = {
    "language": _languages,
    "dc.language": _languages,
    "og:locale": _languages,
    "keywords": _SEPARATORS.split,
    "news_keywords": _SEPARATORS.split,
    "robots": _directives,
    "googlebot": _directives,
    "viewport": _directives,
    "content-type": lambda value: _SEPARATORS.split(value)[:1],
    "encoding": lambda value: [resolve_encoding(value) or value],
}
