"""Finds stories, live or archived, by their posts."""

from dataclasses import dataclass, replace

import tantivy

from nextpoll.stories.forest import Story
from nextpoll.stories.queries import Query
from nextpoll.stories.ranking import Candidate, rank
from nextpoll.stories.summaries import Summary
from nextpoll.times import DAY
from warehouse.search.found import Found
from warehouse.search.matching import (
    FAR,
    Search,
    any_value,
    filters_of,
    in_range,
    with_marks,
)
from warehouse.stories.groupings import require_grouping
from warehouse.stories.index import current_index
from warehouse.stories.reading import ShownPost, read_posts, summaries
from warehouse.stories.trees import StoredTrees
from warehouse.workspace import Workspace

# The stories with the most matches are ranked, and those of as many of the latest matches.
_CANDIDATES = 200


@dataclass(frozen=True)
class Result:
    story: Story
    summary: Summary
    score: float
    matches: int
    example: ShownPost | None


@dataclass(frozen=True)
class Results:
    """A page of stories. If it is ``relaxed``, no post had all the words, and these have some."""

    results: list[Result]
    has_more: bool
    relaxed: bool


@dataclass(frozen=True)
class Growth:
    """A story with its number of posts in the stream's last day, and in the day before."""

    story: Story
    summary: Summary
    last_day: int
    day_before: int


def search(
    workspace: Workspace, dataset: str, query: Query, limit: int = 10, offset: int = 0
) -> Results:
    weights = workspace.config.stories.search
    searcher = current_index(workspace, dataset, wait=False).searcher()
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        found, relaxed = _all_or_some(searcher, query, filters_of(connection, dataset, query))
        counts = found.counts_by("story", max(_CANDIDATES, offset + limit + 1))
        if len(counts) >= _CANDIDATES:
            latest = found.values("story", _CANDIDATES, order_by="at")
            counts |= found.counts_among("story", set(latest) - counts.keys())
        marks = with_marks(mark for group in query.wanted for part in group for mark in part.marks)
        marked = found.narrowed(marks).counts_among("story", counts)
        candidates = [
            Candidate(story, counts[story.story_id], marked.get(story.story_id, 0))
            for story in StoredTrees(connection, grouping.key).stories(counts)
        ]
        now = min(grouping.last_at or 0, FAR if query.until is None else query.until)
        ranked = rank(candidates, now, weights)
        page = ranked[offset : offset + limit]
        stories = [candidate.story for _, candidate in page]
        best = [
            _in_story(found, story).values("position", 1, order_by=None)[0] for story in stories
        ]
        examples = read_posts(connection, grouping, best)
        described = summaries(connection, grouping, stories)
    results = [
        Result(candidate.story, summary, score, candidate.matches, examples.get(position))
        for (score, candidate), summary, position in zip(page, described, best, strict=True)
    ]
    return Results(results, len(ranked) > offset + limit, relaxed and bool(results))


def growing_stories(workspace: Workspace, dataset: str, limit: int = 10) -> list[Growth]:
    """Return the stories that gained most over the day before, in the last day of the stream."""
    searcher = current_index(workspace, dataset, wait=False).searcher()
    with workspace.database.read() as connection:
        grouping = require_grouping(connection, dataset)
        now = grouping.last_at or 0
        last_day = Found(searcher, in_range("at", now - DAY + 1, now))
        day_before = Found(searcher, in_range("at", now - 2 * DAY + 1, now - DAY))
        last = last_day.counts_by("story", _CANDIDATES)
        before = day_before.counts_among("story", last)
        gains = {story_id: count - before.get(story_id, 0) for story_id, count in last.items()}
        found = StoredTrees(connection, grouping.key).stories(gains)
        growing = [story for story in found if story.size > 1 and gains[story.story_id] > 0]
        stories = sorted(growing, key=lambda story: -gains[story.story_id])[:limit]
        return [
            Growth(story, summary, last[story.story_id], before.get(story.story_id, 0))
            for story, summary in zip(
                stories, summaries(connection, grouping, stories), strict=True
            )
        ]


def matches_in(
    workspace: Workspace, dataset: str, query: Query, story: Story, limit: int, offset: int = 0
) -> tuple[int, list[int]]:
    """Count a story's matching posts, and give the positions of some, the earliest first."""
    searcher = current_index(workspace, dataset, wait=False).searcher()
    with workspace.database.read() as connection:
        found, _ = _all_or_some(searcher, query, filters_of(connection, dataset, query))
    found = _in_story(found, story)
    return found.count(), found.earliest(
        "position", min(limit, story.size), min(offset, story.size)
    )


def _all_or_some(
    searcher: tantivy.Searcher, query: Query, filters: list[Search]
) -> tuple[Found, bool]:
    """Search for all the words, or if no post has those, for any of them, and say so."""
    filters = [*filters, Search.const_score_query(Search.exists_query("story"), 0)]
    found = Found.within(searcher, query, filters)
    if len(query.wanted) < 2 or found.values("key", 1, order_by=None):
        return found, False
    any_part = tuple(part for group in query.wanted for part in group)
    return Found.within(searcher, replace(query, wanted=(any_part,)), filters), True


def _in_story(found: Found, story: Story) -> Found:
    return found.narrowed(any_value("story", [story.story_id]))
