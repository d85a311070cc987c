"""Shows what an edit changed, word by word."""

import re
from difflib import SequenceMatcher
from typing import Literal

from nextpoll.post_text import with_characters

Change = tuple[Literal["same", "removed", "added"], str]

_WORD = re.compile(r"\S+\s+")
# The comparison takes quadratic time, so a longer change is shown as one replacement.
_MOST_WORDS = 1500
_CONTEXT_WORDS = 30


def difference(old: str | None, new: str | None) -> list[Change]:
    """Return the pieces of both texts in order. The middle of a long unchanged one is left out."""
    before, after = (
        _WORD.findall(with_characters(text or "").rstrip() + " ") for text in (old, new)
    )
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    left, right = before[head : len(before) - tail], after[head : len(after) - tail]
    steps = [("replace", 0, len(left), 0, len(right))]
    if max(len(left), len(right)) <= _MOST_WORDS:
        bare = [[word.strip() for word in words] for words in (left, right)]
        steps = [*SequenceMatcher(None, bare[0], bare[1]).get_opcodes()]
    changes = [_same(before[:head])]
    for step, first, last, start, end in steps:
        if step == "equal":
            changes.append(_same(right[start:end]))
        else:
            changes += [
                ("removed", "".join(left[first:last])),
                ("added", "".join(right[start:end])),
            ]
    return [change for change in (*changes, _same(after[len(after) - tail :])) if change[1]]


def _shared(one: list[str], other: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _same(words: list[str]) -> Change:
    if len(words) > 3 * _CONTEXT_WORDS:
        words = [*words[:_CONTEXT_WORDS], "[…] ", *words[-_CONTEXT_WORDS:]]
    return "same", "".join(words)
