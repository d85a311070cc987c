"""Finds stories, live or archived, by their posts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import tantivy

from nextpoll.stories.forest import Story
from nextpoll.stories.queries import Query
from nextpoll.stories.ranking import Candidate, rank
from nextpoll.stories.summaries import Summary
from nextpoll.times import DAY
from warehouse.monitor.documents import SCHEMA
from warehouse.stories.groupings import require_grouping
from warehouse.stories.index import current_index
from warehouse.stories.matching import (
    FAR,
    Search,
    all_of,
    between,
    filters_of,
    matching_posts,
    with_marks,
)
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
        matching, relaxed = _all_or_some(searcher, query, filters_of(connection, dataset, query))
        counts = _counts(searcher, matching, max(_CANDIDATES, offset + limit + 1))
        if len(counts) >= _CANDIDATES:
            latest = _values(searcher, "story", matching, _CANDIDATES, order_by="at")
            counts |= _counts_in(searcher, matching, set(latest) - counts.keys())
        marks = with_marks(mark for group in query.wanted for part in group for mark in part.marks)
        marked = _counts_in(searcher, all_of(matching, marks), counts)
        candidates = [
            Candidate(story, counts[story.story_id], marked.get(story.story_id, 0))
            for story in StoredTrees(connection, grouping.key).stories(counts)
        ]
        now = min(grouping.last_at or 0, FAR if query.until is None else query.until)
        ranked = rank(candidates, now, weights)
        page = ranked[offset : offset + limit]
        stories = [candidate.story for _, candidate in page]
        best = [_best_post(searcher, matching, story) for story in stories]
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
        last = _counts(searcher, between(now - DAY + 1, now), _CANDIDATES)
        before = _counts_in(searcher, between(now - 2 * DAY + 1, now - DAY), last)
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
        matching, _ = _all_or_some(searcher, query, filters_of(connection, dataset, query))
    found: Any = searcher.search(
        _in_story(matching, story),
        min(limit, story.size),
        order_by_field="at",
        offset=min(offset, story.size),
        order=tantivy.Order.Asc,
    )
    return found.count, _fields(searcher, "position", found.hits)


def _all_or_some(
    searcher: tantivy.Searcher, query: Query, filters: list[Search]
) -> tuple[Search, bool]:
    """Search for all the words, or if no post has those, for any of them, and say so."""
    filters = [*filters, Search.const_score_query(Search.exists_query("story"), 0)]
    matching = matching_posts(searcher, query, filters)
    if len(query.wanted) < 2 or searcher.search(matching, 1, count=False).hits:
        return matching, False
    any_part = tuple(part for group in query.wanted for part in group)
    return matching_posts(searcher, replace(query, wanted=(any_part,)), filters), True


def _counts(searcher: tantivy.Searcher, matching: Search, most: int) -> dict[int, int]:
    """Count the matching posts of the stories that have most of them."""
    by_story = {"terms": {"field": "story", "size": most, "segment_size": 5 * most}}
    buckets = searcher.aggregate(matching, {"stories": by_story})["stories"]["buckets"]
    return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}


def _counts_in(
    searcher: tantivy.Searcher, matching: Search, story_ids: Collection[int]
) -> dict[int, int]:
    if not story_ids:
        return {}
    among = Search.term_set_query(SCHEMA, "story", list(story_ids))
    return _counts(searcher, all_of(matching, among), len(story_ids))


def _values(
    searcher: tantivy.Searcher, field: str, matching: Search, most: int, order_by: str | None = None
) -> list[int]:
    hits = searcher.search(matching, most, count=False, order_by_field=order_by).hits
    return _fields(searcher, field, hits)


def _fields(searcher: tantivy.Searcher, field: str, hits: list[Any]) -> list[int]:
    values = searcher.fast_field_values(field, [address for _, address in hits])
    return [int(value or 0) for value in values]


def _in_story(matching: Search, story: Story) -> Search:
    return all_of(matching, Search.term_query(SCHEMA, "story", story.story_id))


def _best_post(searcher: tantivy.Searcher, matching: Search, story: Story) -> int:
    return _values(searcher, "position", _in_story(matching, story), 1)[0]
