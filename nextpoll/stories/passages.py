"""Shows where a post matches a query, however far into its text that is."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import regex

from nextpoll.stories.tokens import LINK_PATTERN, UNSPACED

_WORD = regex.compile(
    rf"{LINK_PATTERN}|[{UNSPACED}]|@\w+(?:[.@-][a-zA-Z0-9]+)*|[#$]?[\w--{UNSPACED}]+", regex.V1
)
_CHARACTERS, _LEAD = 280, 60


class Piece(NamedTuple):
    text: str
    is_match: bool


def passage(text: str, matches: Callable[[Sequence[str]], Mapping[str, str]]) -> list[Piece]:
    """Cut out the part with the most different matches.

    ``matches`` picks from words those that were asked for, each with what it stands for.
    """
    line = " ".join(text.split())
    words = list(_WORD.finditer(line))
    meanings = matches(list({word[0] for word in words}))
    hits = [word for word in words if word[0] in meanings]

    def variety(first: int) -> int:
        end = hits[first].start() + _CHARACTERS - _LEAD
        return len({meanings[hit[0]] for hit in hits[first : first + 40] if hit.end() <= end})

    start = hits[max(range(len(hits)), key=variety)].start() - _LEAD if hits else 0
    start = max(0, min(start, len(line) - _CHARACTERS))
    if start and (space := re.search(r"\s", line[start : start + _LEAD // 2])):
        start += space.end()
    end, pieces = start + _CHARACTERS, [Piece("…" if start else "", False)]
    for hit in hits:
        if start <= hit.start() < end:
            pieces += [Piece(line[start : hit.start()], False), Piece(hit[0], True)]
            start = hit.end()
    pieces.append(Piece(line[start:end] + "…" * (max(start, end) < len(line)), False))
    return [piece for piece in pieces if piece.text]
