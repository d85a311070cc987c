"""Finds and counts posts, the newest first."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple

import sqlalchemy as sa
import tantivy

from nextpoll.stories.queries import Query
from warehouse.bulk import among
from warehouse.database import Connection
from warehouse.feeds.tags import tags_by_feed
from warehouse.search.documents import time_of
from warehouse.search.index import OpenIndex
from warehouse.search.matching import (
    FAR,
    Search,
    all_of,
    any_value,
    filters_of,
    in_range,
    matching_posts,
)
from warehouse.tables.posts import feeds

_HITS_PER_POST = 8
_MOST_ROUNDS = 4
_BATCH = 5000
_MOST_BUCKETS = 50_000


class Hit(NamedTuple):
    """A post in the index. ``copies`` counts the other posts of the result with its wording."""

    key: int
    order: int
    story_id: int | None
    copy: int
    copies: int = 0


@dataclass(frozen=True)
class Found:
    """The posts that match a search, as they were when the index was opened."""

    searcher: tantivy.Searcher
    matching: Search

    @classmethod
    def by(cls, opened: OpenIndex, connection: Connection, dataset: str, query: Query) -> "Found":
        return cls.within(opened.index.searcher(), query, filters_of(connection, dataset, query))

    @classmethod
    def within(cls, searcher: tantivy.Searcher, query: Query, filters: list[Search]) -> "Found":
        if not (query.wanted or filters):
            return cls(searcher, Search.all_query())
        return cls(searcher, matching_posts(searcher, query, filters))

    @classmethod
    def everything(cls, opened: OpenIndex) -> "Found":
        return cls(opened.index.searcher(), Search.all_query())

    def without(self, *unwanted: Search) -> "Found":
        return (
            Found(self.searcher, self.matching.and_must_not_match(*unwanted)) if unwanted else self
        )

    def narrowed(self, *filters: Search) -> "Found":
        return Found(self.searcher, all_of(self.matching, *filters))

    def count(self) -> int:
        result: Any = self.searcher.search(self.matching, 1, order_by_field="at")
        return int(result.count)

    def values(self, field: str, limit: int, order_by: str | None = "order") -> list[int]:
        """Return a field of the newest posts, or without ``order_by``, of the best matches."""
        return self._fields(field, self._addresses(limit, order_by))

    def earliest(self, field: str, limit: int, offset: int) -> list[int]:
        """Return a field of the earliest posts, after skipping ``offset`` of them."""
        hits = self.searcher.search(
            self.matching,
            limit,
            count=False,
            order_by_field="at",
            offset=offset,
            order=tantivy.Order.Asc,
        ).hits
        return self._fields(field, [address for _, address in hits])

    def newest(self, limit: int, before: int | None = None, order_by: str = "order") -> list[Hit]:
        """Return the newest posts whose ``order`` is below ``before``."""
        found = self if before is None else self.narrowed(in_range("order", None, before - 1))
        addresses = found._addresses(limit, order_by)
        keys, orders, stories, copies = (
            self._fields(name, addresses) for name in ("key", "order", "story", "copy")
        )
        return list(map(Hit, keys, orders, [story or None for story in stories], copies))

    def in_batches(self, limit: int | None = None) -> Iterator[list[Hit]]:
        """Yield all posts or the first ``limit``, the newest first."""
        left, before = limit or FAR, None
        while left and (hits := self.newest(min(left, _BATCH), before)):
            yield hits
            left, before = left - len(hits), hits[-1].order

    def page(
        self, limit: int, before: int | None, by_day: Mapping[int, int], folds: bool
    ) -> tuple[list[Hit], int | None]:
        """Return a page of posts, and where the next starts. ``by_day`` counts all the posts.

        The counts tell which days will fill the page, so the others are not searched again.
        """
        days = sorted((d for d in by_day if before is None or d <= time_of(before)), reverse=True)
        sums = accumulate(by_day[day] for day in days[1:])
        # The first of the days may be on earlier pages already.
        had = by_day[days[0]] if days and before is None else 0
        needed = _MOST_ROUNDS * _HITS_PER_POST * limit
        counts = zip(days, chain([0], sums), strict=False)
        since = next((day for day, count in counts if had + count > needed), None)
        recent = self if since is None else self.narrowed(in_range("at", since))
        if not folds:
            hits = recent.newest(limit + 1, before)
            return hits[:limit], hits[limit - 1].order if len(hits) > limit else None
        hits, onward = self._folded(recent, limit, before)
        if onward is None and since is not None:  # They were nearly all copies.
            return self._folded(self, limit, before)
        return hits, onward

    def _folded(
        self, among: "Found", limit: int, before: int | None
    ) -> tuple[list[Hit], int | None]:
        """Return a page with the newest post of each wording, and where the next page starts."""
        page: dict[int, Hit] = {}
        seen: set[int] = set()
        start, is_last = before, False
        earlier_pages = None if before is None else self.narrowed(in_range("order", before))
        for _ in range(_MOST_ROUNDS):
            rest = among.without(any_value("copy", seen)) if seen else among
            hits = rest.newest(_HITS_PER_POST * limit, start)
            is_last = len(hits) < _HITS_PER_POST * limit
            firsts = {hit.copy: hit for hit in reversed(hits)}
            seen.update(firsts)
            shown = earlier_pages.counts_among("copy", firsts) if earlier_pages else {}
            page |= {copy: hit for copy, hit in firsts.items() if copy not in shown}
            if is_last or len(page) > limit:
                break
            start = hits[-1].order
        hits = sorted(page.values(), key=lambda hit: -hit.order)[:limit]
        counts = self.counts_among("copy", [hit.copy for hit in hits])
        onward = hits[-1].order if len(page) > limit else None if is_last else start
        return [hit._replace(copies=counts[hit.copy] - 1) for hit in hits], onward

    def counts_by(self, field: str, most: int) -> dict[int, int]:
        """Count the posts for the ``most`` frequent values of a field."""
        terms = {"terms": {"field": field, "size": most, "segment_size": max(5 * most, 1000)}}
        return {int(each["key"]): each["doc_count"] for each in self.aggregate(terms)["buckets"]}

    def counts_among(self, field: str, values: Collection[int]) -> dict[int, int]:
        """Count the posts for each of these values of a field."""
        return (
            self.narrowed(any_value(field, values)).counts_by(field, len(values)) if values else {}
        )

    def counts_over_time(self, seconds: int) -> dict[int, int]:
        """Count the posts in each period of that length which has any, by its start."""
        counts: dict[int, int] = {}
        first, last = self.span() or (0, -1)
        # The index refuses to fill more than so many buckets at once.
        for start in range(first // seconds * seconds, last + 1, seconds * _MOST_BUCKETS):
            is_all = last - first < seconds * (_MOST_BUCKETS - 1)
            part = in_range("at", start, start + seconds * _MOST_BUCKETS - 1)
            counts |= (self if is_all else self.narrowed(part)).histogram(seconds)
        return counts

    def histogram(self, seconds: int, offset: int = 0) -> dict[int, int]:
        """Work like ``counts_over_time``, for posts that are known to span few periods."""
        periods = {"field": "at", "interval": seconds, "offset": offset, "min_doc_count": 1}
        buckets = self.aggregate({"histogram": periods})["buckets"]
        return {int(each["key"]): each["doc_count"] for each in buckets}

    def span(self) -> tuple[int, int] | None:
        """Return the times of the first and the last post."""
        times = self.aggregate({"stats": {"field": "at"}})
        return (int(times["min"]), int(times["max"])) if times["count"] else None

    def counts_by_feed(self) -> dict[int, int]:
        """Count the posts of every feed, by its key."""
        counts: dict[int, int] = {}
        for part in self._by_feed_keys():
            counts |= part.counts_by("feed", _MOST_BUCKETS)
        return counts

    def spans_by_feed(self) -> dict[int, tuple[int, int, int]]:
        """Return each feed's number of posts, and the times of its first and its last."""
        terms = {"field": "feed", "size": _MOST_BUCKETS, "segment_size": _MOST_BUCKETS}
        request = {"terms": terms, "aggs": {"at": {"stats": {"field": "at"}}}}
        return {
            int(each["key"]): (each["doc_count"], int(each["at"]["min"]), int(each["at"]["max"]))
            for part in self._by_feed_keys()
            for each in part.aggregate(request)["buckets"]
        }

    def _by_feed_keys(self) -> Iterator["Found"]:
        """Split the posts into parts with few enough feeds to have a bucket for each."""
        keys = self.aggregate({"stats": {"field": "feed"}})
        for low in range(int(keys["min"] or 1), int(keys["max"] or 0) + 1, _MOST_BUCKETS):
            yield self.narrowed(in_range("feed", low, low + _MOST_BUCKETS - 1))

    def aggregate(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self.searcher.aggregate(self.matching, {"it": request})["it"])

    def _addresses(self, limit: int, order_by: str | None) -> list[tantivy.DocAddress]:
        limit = max(1, min(limit, self.searcher.num_docs))
        hits = self.searcher.search(self.matching, limit, count=False, order_by_field=order_by).hits
        return [address for _, address in hits]

    def _fields(self, field: str, addresses: list[tantivy.DocAddress]) -> list[int]:
        return [int(value or 0) for value in self.searcher.fast_field_values(field, addresses)]


def feed_counts(connection: Connection, found: Found) -> dict[str, int]:
    """Count the posts by their feed's id, the most first."""
    counts = found.counts_by_feed()
    query = sa.select(feeds.c.key, feeds.c.feed_id).where(among(connection, feeds.c.key, [*counts]))
    named = [(name, counts[key]) for key, name in connection.execute(query)]
    return dict(sorted(named, key=lambda pair: (-pair[1], pair[0])))


def tag_counts(connection: Connection, dataset: str, found: Found) -> dict[str, int]:
    """Count the posts by their feed's tags, the most first. A post counts for each of them."""
    counts, totals = found.counts_by_feed(), Counter[str]()
    for key, tags in tags_by_feed(connection, dataset).items():
        totals.update(dict.fromkeys(tags, counts.get(key, 0)))
    return dict(sorted((+totals).items(), key=lambda pair: (-pair[1], pair[0])))
