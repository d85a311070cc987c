"""Finds stories, live or archived, by their posts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import sqlalchemy as sa
import tantivy
from tantivy import Occur

from nextpoll.errors import NextpollError
from nextpoll.stories.forest import Story
from nextpoll.stories.queries import Part, Query, inflections
from nextpoll.stories.ranking import Candidate, rank
from nextpoll.stories.summaries import Summary
from nextpoll.times import DAY
from warehouse.database import Connection
from warehouse.stories.groupings import Grouping, require_grouping
from warehouse.stories.index import ANALYZER, SCHEMA, current_index
from warehouse.stories.reading import ShownPost, read_posts, summaries
from warehouse.stories.trees import StoredTrees
from warehouse.tables.posts import feeds
from warehouse.workspace import Workspace

# The stories with the most matches are ranked, and those of as many of the latest matches.
_CANDIDATES = 200
_FORMS_OF_A_PREFIX = 200
_FAR = 2**62

Search = tantivy.Query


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
        filters = _filters(connection, grouping, query)
        matching = _matching(searcher, query, filters)
        counts = _counts(searcher, matching, max(_CANDIDATES, offset + limit + 1))
        if relaxed := not counts and len(query.wanted) > 1:
            any_part = tuple(part for group in query.wanted for part in group)
            matching = _matching(searcher, replace(query, wanted=(any_part,)), filters)
            counts = _counts(searcher, matching, max(_CANDIDATES, offset + limit + 1))
        if len(counts) >= _CANDIDATES:
            latest = _values(searcher, "story", matching, _CANDIDATES, order_by="at")
            counts |= _counts_in(searcher, matching, set(latest) - counts.keys())
        marks = _marks(mark for group in query.wanted for part in group for mark in part.marks)
        marked = _counts_in(searcher, _all(matching, marks), counts)
        candidates = [
            Candidate(story, counts[story.story_id], marked.get(story.story_id, 0))
            for story in StoredTrees(connection, grouping.key).stories(counts)
        ]
        now = min(grouping.last_at or 0, _FAR if query.until is None else query.until)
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
        last = _counts(searcher, _between(now - DAY + 1, now), _CANDIDATES)
        before = _counts_in(searcher, _between(now - 2 * DAY + 1, now - DAY), last)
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


def _filters(connection: Connection, grouping: Grouping, query: Query) -> list[Search]:
    filters = []
    if query.since is not None or query.until is not None:
        filters.append(_between(query.since, query.until))
    if query.hashtag:
        filters.append(_marks([query.hashtag]))
    if query.feed:
        named = feeds.c.dataset == grouping.dataset, feeds.c.feed_id == query.feed.replace("\0", "")
        feed_key = connection.scalar(sa.select(feeds.c.key).where(*named))
        if feed_key is None:
            raise NextpollError(
                f"The dataset {grouping.dataset!r} has no feed {query.feed[:200]!r}. "
                "Look its feed_id up with 'nextpoll export feeds'."
            )
        filters.append(Search.term_query(SCHEMA, "feed", feed_key))
    return filters


def _matching(searcher: tantivy.Searcher, query: Query, filters: list[Search]) -> Search:
    groups = [_any(_part(searcher, part) for part in group) for group in query.wanted]
    unwanted = [(Occur.MustNot, _part(searcher, part)) for part in query.unwanted]
    return Search.boolean_query([(Occur.Must, each) for each in groups + filters] + unwanted)


def _part(searcher: tantivy.Searcher, part: Part) -> Search:
    words = ANALYZER.analyze(part.words)
    if len(words) > 1:
        return _any([Search.phrase_query(SCHEMA, "text", list(words)), _marks(part.marks)])
    typed = part.words.strip(" *")
    if words and part.is_prefix:
        words += [
            word for word, _ in searcher.terms_with_prefix("text", typed, None, _FORMS_OF_A_PREFIX)
        ]
    elif words and typed.isalpha():
        words += ANALYZER.analyze(" ".join(inflections(typed)))
    forms = [Search.term_query(SCHEMA, "text", word, "freq") for word in sorted(set(words))]
    return _any([*forms, _marks(part.marks)])


def _marks(marks: Iterable[str]) -> Search:
    return _any(Search.term_query(SCHEMA, "marks", mark, "basic") for mark in marks)


def _any(searches: Iterable[Search]) -> Search:
    return Search.boolean_query([(Occur.Should, each) for each in searches])


def _all(*searches: Search) -> Search:
    return Search.boolean_query([(Occur.Must, each) for each in searches])


def _between(since: int | None, until: int | None) -> Search:
    bounds = -_FAR if since is None else since, _FAR if until is None else until
    return Search.range_query(SCHEMA, "at", tantivy.FieldType.Integer, *bounds)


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
    return _counts(searcher, _all(matching, among), len(story_ids))


def _values(
    searcher: tantivy.Searcher, field: str, matching: Search, most: int, order_by: str | None = None
) -> list[int]:
    hits = searcher.search(matching, most, count=False, order_by_field=order_by).hits
    values = searcher.fast_field_values(field, [address for _, address in hits])
    return [int(value or 0) for value in values]


def _best_post(searcher: tantivy.Searcher, matching: Search, story: Story) -> int:
    in_story = _all(matching, Search.term_query(SCHEMA, "story", story.story_id))
    return _values(searcher, "position", in_story, 1)[0]
