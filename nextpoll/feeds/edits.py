"""Tells an edit from a change that a feed makes by itself.

``noise`` knows counters and advertisements by their words. Those that it does not know give
themselves away by changing in the same way in several entries at once.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from nextpoll.feeds.noise import MASK, NUMBER, steady_lines

Item = TypeVar("Item")

_SEVERAL = 3
_NUMBER = re.compile(NUMBER)
_DOTS = r"\[?(?:…|\.\.\.)\]?"
_CUT_SHORT = re.compile(
    rf"(?:{_DOTS}|(?:{_DOTS}\s*)?\b(?:read more|continue reading)\b.{{0,200}})\Z", re.I | re.DOTALL
)
_NOTICE = re.compile(
    r"\W*(?:correct|update|clarif|editor|retract|korrekt|berichtig|correc|rectif|mise à jour)", re.I
)


class Wording(NamedTuple):
    title: str | None
    text: str | None


class EditVerdict(Enum):
    """How a post's new wording stands to the stored one."""

    SAME = auto()
    # It has a title or a text that was missing, or the rest of a text that was cut short.
    FULLER = auto()
    EDITED = auto()


def judge(pairs: Sequence[tuple[Wording, Wording]]) -> list[EditVerdict]:
    """Judge each stored and new wording. Pass all the known entries of one document together."""
    titles = _edited([(old.title, new.title) for old, new in pairs])
    texts = _edited([(old.text, new.text) for old, new in pairs])
    return [
        EditVerdict.EDITED
        if title or text
        else EditVerdict.SAME
        if fuller(*pair) == pair[0]
        else EditVerdict.FULLER
        for pair, title, text in zip(pairs, titles, texts, strict=True)
    ]


def fuller(old: Wording, new: Wording) -> Wording:
    """Return the stored wording, with what the new one has more of."""
    return Wording(*(b if _is_part(a, b) else a for a, b in zip(old, new, strict=True)))


def newest(old: Wording, new: Wording) -> Wording:
    """Return the new wording, with what it merely leaves out of the stored one."""
    return Wording(*(a if _is_part(b, a) else b for a, b in zip(old, new, strict=True)))


def _is_part(part: str | None, whole: str | None) -> bool:
    """Tell whether a text is missing, or is the other's teaser."""
    if not (part and whole):
        return bool(whole)
    start, all_of_it = _before_the_cut(part), _before_the_cut(whole)
    if start == part:
        return False
    start, all_of_it = "".join(start.split()), "".join(all_of_it.split())
    return len(start) < len(all_of_it) and all_of_it.startswith(start)


def _before_the_cut(text: str) -> str:
    cut = _CUT_SHORT.search(text, max(0, len(text) - 250))
    return text[: cut.start()] if cut else text


@dataclass(frozen=True, slots=True)
class _Difference:
    """Two texts as lines of sentences."""

    old: list[list[str]]
    new: list[list[str]]

    def removed_and_added(self) -> tuple[list[str], list[str]]:
        old, new = (Counter(p for line in text for p in line) for text in (self.old, self.new))
        return list(old - new), list(new - old)

    def recounted(self) -> set[tuple[str, int]]:
        """Return each number that changed in a sentence that did not, by the words around it."""
        removed, added = self.removed_and_added()
        before = {_NUMBER.sub(MASK, passage): passage for passage in removed}
        return {
            _place(new)
            for passage in added
            if (was := before.get(_NUMBER.sub(MASK, passage)))
            for old, new in zip(_NUMBER.finditer(was), _NUMBER.finditer(passage), strict=False)
            if old[0] != new[0]
        }

    def without_counts(self, places: set[tuple[str, int]]) -> "_Difference":
        def masked(passage: str) -> str:
            return _NUMBER.sub(lambda n: MASK if _place(n) in places else n[0], passage)

        return _Difference(*([[*map(masked, x)] for x in text] for text in (self.old, self.new)))

    def without_edge(self, edge: int) -> "_Difference | None":
        """Return the rest, if the first (0) or last (-1) line was replaced and there is a rest."""
        old, new = self.old, self.new
        if len(old) == len(new) == 1:  # In a text of one line, a sentence stands for a line.
            old, new = ([[passage] for passage in text[0]] for text in (old, new))
        if min(len(old), len(new)) < 2 or old[edge] == new[edge] or _NOTICE.match(new[edge][0]):
            return None
        rest = slice(None, -1) if edge else slice(1, None)
        return _Difference(old[rest], new[rest])


def _edited(pairs: Sequence[tuple[str | None, str | None]]) -> list[bool]:
    found = {
        place: _Difference(steady_lines(old), steady_lines(new))
        for place, (old, new) in enumerate(pairs)
        if old and new and old != new and not (_is_part(old, new) or _is_part(new, old))
    }
    several = max(2, min(_SEVERAL, len(pairs)))
    if counters := _in_several((each.recounted() for each in found.values()), several):
        found = {place: each.without_counts(counters) for place, each in found.items()}
    for edge in (-1, 0):
        rests = {place: each.without_edge(edge) for place, each in found.items()}
        churned = {place: rest for place, rest in rests.items() if rest}
        if len(churned) >= _SEVERAL and 2 * len(churned) > len(pairs):
            found |= churned
    changes = {place: each.removed_and_added() for place, each in found.items()}
    shared = _in_several(({*removed, *added} for removed, added in changes.values()), several)
    return [
        place in found and _is_edit(found[place], *changes[place], shared)
        for place in range(len(pairs))
    ]


def _is_edit(
    difference: _Difference, removed: list[str], added: list[str], shared: set[str]
) -> bool:
    if not (removed or added):
        # Sentences that only changed places, or lines that were only broken elsewhere, are none.
        return False
    if _squeezed(difference.old) == _squeezed(difference.new):
        return False
    if any(map(_NOTICE.match, added)) or len(removed) == sum(map(len, difference.old)):
        return True
    # What several entries gained at once is the feed's furniture, and so is what it replaced.
    return not shared.issuperset(added or removed)


def _squeezed(lines: list[list[str]]) -> str:
    return "".join(passage.replace(" ", "") for line in lines for passage in line)


def _place(number: re.Match[str]) -> tuple[str, int]:
    before = number.string[max(0, number.start() - 30) : number.start()].split()[-1:]
    after = number.string[number.end() : number.end() + 30].split()[:1]
    # The word after a number, or before it at the end of a sentence. "1 view" is like "2 views".
    is_last = not any(character.isalpha() for character in "".join(after))
    return _NUMBER.sub(MASK, "".join(before if is_last else after))[:4].lower(), is_last


def _in_several(found: Iterable[Iterable[Item]], several: int) -> set[Item]:
    counts = Counter(item for items in found for item in items)
    return {item for item, count in counts.items() if count >= several}
