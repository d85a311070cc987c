"""The published ranking: text, then hashtags, links and references, then recency."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nextpoll.settings import Ranking
from nextpoll.stories.forest import Story
from nextpoll.times import HOUR


class Candidate(NamedTuple):
    """A story with its number of matching posts, and of those ``marked`` by a tag or link."""

    story: Story
    matches: int
    marked: int


def rank(
    candidates: Sequence[Candidate], now: int, weights: Ranking
) -> list[tuple[float, Candidate]]:
    """Score stories from 0 to 1, the best first. ``now`` is the stream's own time."""
    text = _relative([_match(each.matches, each.story) for each in candidates])
    marks = _relative([_match(each.marked, each.story) for each in candidates])
    scored = []
    for candidate, by_text, by_marks in zip(candidates, text, marks, strict=True):
        recency = 0.5 ** (max(0, now - candidate.story.last_at) / HOUR / weights.half_life_hours)
        rest = 1 - weights.alpha - weights.beta
        scored.append(
            (weights.alpha * by_text + weights.beta * by_marks + rest * recency, candidate)
        )
    return sorted(scored, key=lambda pair: (-pair[0], -pair[1].matches, pair[1].story.address))


def _match(posts: int, story: Story) -> float:
    """Score a story's matches like a term's frequency: damped, and normalised by length."""
    return math.log1p(posts) * math.sqrt(min(1, posts / story.size))


def _relative(values: list[float]) -> list[float]:
    most = max(values, default=0) or 1
    return [value / most for value in values]
