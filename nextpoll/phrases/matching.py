"""Which of a glossary's entries occur in a text.

Text and entries are rewritten alike, with a mark at each word's start and end. A plain substring
of the one in the other is then a whole-word match, so the automaton reports nothing that would
have to be thrown away, and the work does not grow with the glossary.
"""

import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import regex
from ahocorasick_rs import AhoCorasick

from nextpoll.phrases.glossary import GlossaryEntry

# Rises when the same glossary and text would give another result, so that indexes are rebuilt.
VERSION = 1

# The script that marks phrases is given these four, so they must be valid in JavaScript too.
LETTER = r"[\p{L}\p{M}\p{Nd}\p{Pc}₀-₉]"
# Scripts that are written without spaces have no words here: their entries match anywhere.
UNSPACED = (
    r"[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]"
)
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\x00-\x08]"
PLAIN_PUNCTUATION = dict(zip("‘’ʼ“”„‐‑‒–−", "'''" + '"""' + "-----", strict=True))

_EDGE = "\x01"
# Naming the ASCII letters first spares them the look-ups, which more than halves the time.
_WORD = regex.compile(f"([a-zA-Z[{LETTER}--{UNSPACED}]]+)", regex.VERSION1)
_INVISIBLE = regex.compile(INVISIBLE)

Lemmatiser = Callable[[str], str]


class Matcher:
    """Finds a glossary's entries in texts, and names each by its position in ``entries``."""

    def __init__(self, entries: Sequence[GlossaryEntry], lemma: Lemmatiser | None = None) -> None:
        self._entries = entries
        self._lemma = lemma
        exact, caseless, lemmas = [], [], []
        for number, entry in enumerate(entries):
            for spelling in entry.spellings():
                parts = _split(spelling)
                if entry.ignores_case:
                    caseless.append((_fold(_join(parts)), number))
                else:
                    exact.append((_join(parts), number))
            if lemma:
                lemmas.append((_EDGE.join(_lemmatised(_split(entry.phrase), lemma)), number))
        self._exact, self._caseless, self._lemmas = map(_Automaton, (exact, caseless, lemmas))

    def find(self, text: str) -> dict[int, tuple[str, ...]]:
        """Return the entries that occur, each with the spellings that only lemmas gave away.

        A line of ``text`` is a block, and no match runs from one into the next.
        """
        parts = _split(text)
        marked = _join(parts)
        numbers = self._exact.owners_in(marked) | self._caseless.owners_in(_fold(marked))
        found: dict[int, tuple[str, ...]] = dict.fromkeys(numbers, ())
        if self._lemma:
            for number, spelling in sorted(set(self._inflected(parts, self._lemma))):
                found[number] = (*found.get(number, ()), spelling)
        return found

    def _inflected(self, parts: list[str], lemma: Lemmatiser) -> Iterator[tuple[int, str]]:
        lemmas = _lemmatised(parts, lemma)
        edges = list(accumulate(len(part) + 1 for part in lemmas))
        for number, start in self._lemmas.matches_in(_EDGE.join(lemmas)):
            entry = self._entries[number]
            expected = _split(entry.phrase)
            first = bisect_right(edges, start)
            words = parts[first + 1 : first + len(expected) - 1 : 2]
            if not entry.ignores_case and not _keeps_capitals(expected[1::2], words):
                continue
            spelled = expected.copy()
            spelled[1::2] = words
            if spelled != expected:
                yield number, "".join(spelled)


class _Automaton:
    def __init__(self, patterns: Iterable[tuple[str, int]]) -> None:
        owners = defaultdict(list)
        for pattern, number in patterns:
            if pattern:
                owners[pattern].append(number)
        self._owners = list(owners.values())
        self._search = AhoCorasick(owners, store_patterns=False).find_matches_as_indexes

    def matches_in(self, text: str) -> Iterator[tuple[int, int]]:
        for pattern, start, _ in self._search(text, overlapping=True):
            for number in self._owners[pattern]:
                yield number, start

    def owners_in(self, text: str) -> set[int]:
        patterns = {match[0] for match in self._search(text, overlapping=True)}
        return {number for pattern in patterns for number in self._owners[pattern]}


def _split(text: str) -> list[str]:
    """Split a text into words, at the odd positions, and what lies around them."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    for fancy, plain in PLAIN_PUNCTUATION.items():
        text = text.replace(fancy, plain)
    return _WORD.split("\n".join(" ".join(line.split()) for line in text.split("\n")))


def _join(parts: list[str]) -> str:
    # NFKC undoes ligatures. It comes after the marks, or "Java™" would be the word "JavaTM".
    return unicodedata.normalize("NFKC", _EDGE.join(parts))


def _fold(text: str) -> str:
    # "İ" folds to "i" and a loose dot.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))


def _lemmatised(parts: list[str], lemma: Lemmatiser) -> list[str]:
    lemmas = parts.copy()
    lemmas[1::2] = (lemma(word).casefold() for word in parts[1::2])
    return lemmas


def _keeps_capitals(expected: list[str], words: list[str]) -> bool:
    pairs = zip(expected, words, strict=True)
    return all(word[0].isupper() for model, word in pairs if model[0].isupper())
