"""Recognises what is not worth fetching: files, endless URL spaces and pages that say "404"."""

import re
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from nextpoll.webpages.documents import Document, fingerprint
from nextpoll.webpages.urls import origin_of, path_and_query

MAX_URL_LENGTH = 2_000
MAX_PATH_SEGMENTS = 24
MAX_REPEATS = 3
MAX_PARAMETERS = 16
BARREN_PAGES = 30
_BARREN_SHARE = 0.8
_FAMILIES_REMEMBERED = 2_000
_TEXTS_REMEMBERED = 64

_FILE = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|mp[34g]|m4[av]|og[gv]|wav|flac|webm|avi|mov|"
    r"mkv|wmv|pdf|epub|ps|docx?|xlsx?|pptx?|od[tsp]|rtf|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|iso|dmg|"
    r"exe|msi|apk|deb|rpm|jar|whl|css|woff2?|ttf|otf)$",
    re.IGNORECASE,
)
_YEAR = r"(?<![0-9])(?:1[89]|2[0-9])[0-9]{2}"
_DATED_PATH = re.compile(
    rf"{_YEAR}[/_-][0-9]{{1,2}}(?:[/_-][0-9]{{1,2}})?(?:/|/index\.\w+|\.\w+)?$|"
    r"(?:[ck]alend[ae]r|agenda|/cal/)\D*[0-9/_-]+(?:\.\w+)?$",
    re.IGNORECASE,
)
_DATED_QUERY = re.compile(
    rf"={_YEAR}(?:-|%2F|/)[0-9]|(?:year|month|week|day|date|jahr|monat|datum)[\w%\]]*=|"
    rf"(?:^|&)y={_YEAR}",
    re.IGNORECASE,
)
_CALENDAR = re.compile(r"[ck]alend[ae]r|/cal\b", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]+")
_WORD = re.compile(r"[^\W\d_]+")
_DATE_WORD = re.compile(
    r"(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}|"
    r"\w+(?:day|tag)|mittwoch|mon|tue|wed|thu|fri|sat|sun|st|nd|rd|th"
)

_NOT_FOUND = (
    r"(?:(?:the |this )?(?:page|file|document|article|product) )?(?:was )?not found|"
    r"(?:the |this |that )?page (?:does ?n.t exist|does not exist|can ?n?.?t be found|"
    r"could not be found)|(?:seite |datei )?(?:wurde )?nicht gefunden|"
    r"page (?:introuvable|non trouvée)|p[áa]gina (?:no encontrada|não encontrada|non trovata|"
    r"niet gevonden)|nie znaleziono strony|страница не найдена|ページが見つかりません"
)
_SAYS_NOT_FOUND = re.compile(
    rf"\W*(?:(?:oops|sorry|error|fehler|404)\W*)*(?:{_NOT_FOUND})\W*(?:404\W*)?|"
    r"(?:error|fehler)\W*404|404\W*(?:error|fehler)",
    re.IGNORECASE,
)
_HINTS_NOT_FOUND = re.compile(rf"{_NOT_FOUND}|no longer (?:exists|available)|does not exist")
_TITLE_PARTS = re.compile(r" [|·»:\u2013\u2014-]+ ")
_SHORT_PAGE_WORDS = 300


def names_a_file(url: str) -> bool:
    """Tell whether the name alone says that this is no HTML or XML."""
    path = path_and_query(url)[0]
    # "File:Map.png" is a wiki's page about the image.
    return bool(_FILE.search(path)) and ":" not in path


def looks_endless(url: str) -> str | None:
    """Say what gives the URL away as one of endlessly many, if anything does."""
    if len(url) > MAX_URL_LENGTH:
        return f"longer than {MAX_URL_LENGTH:,} characters"
    path, query = path_and_query(url)
    if path.count("/") > MAX_PATH_SEGMENTS:
        return f"more than {MAX_PATH_SEGMENTS} path segments"
    if query.count("&") >= MAX_PARAMETERS:
        return f"more than {MAX_PARAMETERS} parameters"
    for parts in (_named_segments(path), query.split("&")):
        if len(parts) > MAX_REPEATS and max(Counter(parts).values()) > MAX_REPEATS:
            return f"a part repeats more than {MAX_REPEATS} times"
    return None


def _named_segments(path: str) -> list[str]:
    # Short numbers repeat in honest paths, such as /1/1/1/1.
    return [each for each in path[1:].split("/") if len(each) > 2 or not each.isdigit()]


@dataclass(slots=True)
class _Family:
    texts: set[int] = field(default_factory=set)
    pages: int = 0
    barren: int = 0


class TrapDetector:
    """Learns which families of URLs go on for ever while saying nothing new.

    A family is the URLs that differ only in a date, or only in their query's values, or whose
    paths start alike and repeat a segment. A page is barren when the family has had its text
    before, dates and its own address aside. A real archive has new words on each page.
    """

    def __init__(self) -> None:
        self._families: OrderedDict[str, _Family] = OrderedDict()

    def observe(self, url: str, text: str) -> None:
        name, by_words = _family_of(url)
        if name is None:
            return
        family = self._families.setdefault(name, _Family())
        self._families.move_to_end(name)
        if len(self._families) > _FAMILIES_REMEMBERED:
            self._families.popitem(last=False)
        if by_words:
            words = set(_WORD.findall(text.lower())).difference(_WORD.findall(url.lower()))
            text = " ".join(sorted(word for word in words if not _DATE_WORD.fullmatch(word)))
        family.pages += 1
        if (seen := fingerprint(text)) in family.texts:
            family.barren += 1
        elif len(family.texts) < _TEXTS_REMEMBERED:
            family.texts.add(seen)

    def verdict(self, url: str) -> str | None:
        family = self._families.get(_family_of(url)[0] or "") if self._families else None
        if family and family.barren >= max(BARREN_PAGES, _BARREN_SHARE * family.pages):
            return f"{family.barren} pages like it said nothing new"
        return None


def _family_of(url: str) -> tuple[str | None, bool]:
    """Name a URL's family, and say whether its pages are compared by their words alone."""
    path, query = path_and_query(url)
    if _DATED_PATH.search(path):
        return origin_of(url) + _NUMBER.sub("0", path), True
    segments = _named_segments(path)
    if len(set(segments)) < len(segments):
        return f"{origin_of(url)}/{segments[0]}/...", True
    if not query:
        return None, False
    dated = bool(_DATED_QUERY.search(query) or _CALENDAR.search(path))
    # With the names, so that index.php?calendar=... does not take index.php?article=... with it.
    names = sorted({parameter.partition("=")[0] for parameter in query.split("&")})
    return f"{origin_of(url)}{path}?{'&'.join(names)}", dated


def says_not_found(document: Document) -> bool:
    """Tell whether a short page's title or first line is an error message and nothing else."""
    if document.features["words"] > _SHORT_PAGE_WORDS:
        return False
    lines = [*_TITLE_PARTS.split(document.title or ""), document.text.partition("\n")[0]]
    return any(len(line) < 80 and _SAYS_NOT_FOUND.fullmatch(line) for line in lines)


def hints_not_found(document: Document) -> bool:
    """Tell whether it is worth asking the host what it says about a page that cannot exist."""
    short = document.features["words"] <= _SHORT_PAGE_WORDS
    return short and bool(_HINTS_NOT_FOUND.search(document.text.lower()))


def text_without_address(url: str, document: Document) -> int:
    """Return a fingerprint that error pages share, though each quotes its own address."""
    text = f"{document.title}\n{document.text}"
    path = path_and_query(url)[0]
    return fingerprint(text.replace(url, "").replace(path, "") if len(path) > 1 else text)
