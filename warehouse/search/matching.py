"""Turns a query into a search of the index for posts, and finds its words in a post's text."""

from collections.abc import Callable, Collection, Iterable, Sequence

import polars as pl
import tantivy
from tantivy import Occur

from nextpoll.stories.queries import Query, QueryPart, inflections, searchable
from nextpoll.stories.tokens import HASHTAG, tokens
from warehouse.database import Connection
from warehouse.feeds.finding import find_feeds
from warehouse.search.documents import ANALYZER, SCHEMA

_FORMS_OF_A_PREFIX = 200
# Up to so many values are found sooner one by one than as a set.
_FEW_VALUES = 300
FAR = 2**63 - 1

Search = tantivy.Query


def filters_of(connection: Connection, dataset: str, query: Query) -> list[Search]:
    filters = []
    if query.since is not None or query.until is not None:
        filters.append(in_range("at", query.since, query.until))
    if query.hashtag:
        filters.append(with_marks([query.hashtag]))
    for names in ([query.feed] if query.feed else [], [f"tag:{tag}" for tag in query.tags]):
        if names:
            keys = list(find_feeds(connection, dataset, names))
            filters.append(Search.term_set_query(SCHEMA, "feed", keys))
    return filters


def matcher(query: Query) -> Callable[[Sequence[str]], dict[str, str]]:
    """Return a function that picks out the words that were asked for, each with its term."""
    parts = [part for group in query.wanted for part in group]
    terms = {term for part in parts for term in _terms(part)}
    terms.update(mark for part in parts for mark in part.marks)
    prefixes = tuple(part.words.strip(" *") for part in parts if part.is_prefix)

    def matches(words: Sequence[str]) -> dict[str, str]:
        written = pl.DataFrame({"word": words}, {"word": pl.String})
        plain = written.select(searchable(pl.col("word")))["word"]
        forms = [ANALYZER.analyze(word) for word in plain]
        for row, role, token in tokens(written["word"], words=False)[
            "post", "role", "token"
        ].rows():
            forms[row] += [token] if role >= HASHTAG else ANALYZER.analyze(token)
        return {
            word: form
            for word, its_forms in zip(words, forms, strict=True)
            for form in its_forms
            if form in terms or form.startswith(prefixes)
        }

    return matches


def matching_posts(searcher: tantivy.Searcher, query: Query, filters: list[Search]) -> Search:
    groups = [any_of(_part(searcher, part) for part in group) for group in query.wanted]
    unwanted = [(Occur.MustNot, _part(searcher, part)) for part in query.unwanted]
    return Search.boolean_query([(Occur.Must, each) for each in groups + filters] + unwanted)


def _part(searcher: tantivy.Searcher, part: QueryPart) -> Search:
    if len(words := ANALYZER.analyze(part.words)) > 1:
        return any_of([Search.phrase_query(SCHEMA, "text", list(words)), with_marks(part.marks)])
    words, typed = _terms(part), part.words.strip(" *")
    if words and part.is_prefix:
        words += [
            word for word, _ in searcher.terms_with_prefix("text", typed, None, _FORMS_OF_A_PREFIX)
        ]
    forms = [Search.term_query(SCHEMA, "text", word, "freq") for word in sorted(set(words))]
    return any_of([*forms, with_marks(part.marks)])


def _terms(part: QueryPart) -> list[str]:
    words, typed = ANALYZER.analyze(part.words), part.words.strip(" *")
    if words and typed.isalpha() and not part.is_prefix:
        words += ANALYZER.analyze(" ".join(inflections(typed)))
    return words


def with_marks(marks: Iterable[str]) -> Search:
    return any_of(Search.term_query(SCHEMA, "marks", mark, "basic") for mark in marks)


def any_of(searches: Iterable[Search]) -> Search:
    return Search.boolean_query([(Occur.Should, each) for each in searches])


def all_of(*searches: Search) -> Search:
    return Search.boolean_query([(Occur.Must, each) for each in searches])


def any_value(field: str, values: Collection[int]) -> Search:
    if len(values) <= _FEW_VALUES:
        return any_of(Search.term_query(SCHEMA, field, value, "basic") for value in values)
    return Search.term_set_query(SCHEMA, field, list(values))


def in_range(field: str, low: int | None, high: int | None = None) -> Search:
    bounds = -FAR if low is None else low, FAR if high is None else high
    return Search.range_query(SCHEMA, field, tantivy.FieldType.Integer, *bounds)
