"""A crawl's URLs: which are known, which are wanted, and which come next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeVar

import sqlalchemy as sa

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, UrlState
from nextpoll.crawling.visits import FrontierEntry
from nextpoll.webpages.documents import fingerprint
from warehouse.database import Connection, insert
from warehouse.tables.crawling import crawl_urls, pages

Item = TypeVar("Item")

CACHED_ENTRIES = 20_000
_VALUES_PER_QUERY = 500
_FIELDS = [field.name for field in fields(FrontierEntry)]
_values_of = attrgetter(*_FIELDS)
_ENTRIES = sa.select(*(crawl_urls.c[name] for name in _FIELDS))
# Spelled out, not bound, so that the partial index applies.
_IS_QUEUED = crawl_urls.c.state == sa.literal_column(f"'{UrlState.QUEUED}'")

PAGE_OF_URL = (pages.c.crawl_key == crawl_urls.c.crawl_key) & (
    pages.c.number == crawl_urls.c.number
)


def in_chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _VALUES_PER_QUERY):
        yield items[start : start + _VALUES_PER_QUERY]


class Frontier:
    """The table ``crawl_urls`` behind a cache of bounded size, for the holder of the lease.

    Within one transaction, ``load`` the URLs, change them, and ``save``. An entry is "out" from
    when it is handed to the spider until it is settled. The table still says "queued" then, so
    after a kill it is simply fetched again.
    """

    def __init__(self, connection: Connection, crawl_key: int) -> None:
        self.out: dict[str, FrontierEntry] = {}
        self._crawl_key = crawl_key
        self._ours = crawl_urls.c.crawl_key == crawl_key
        self._cache: dict[str, FrontierEntry] = {}
        self._changed: set[FrontierEntry] = set()
        statement = insert(connection, crawl_urls)
        self._upsert = statement.on_conflict_do_update(
            index_elements=["crawl_key", "number"],
            set_={name: statement.excluded[name] for name in _FIELDS[2:]},
        )
        last = connection.scalar(sa.select(sa.func.max(crawl_urls.c.number)).where(self._ours))
        self.size: int = 0 if last is None else last + 1

    def load(self, connection: Connection, urls: Iterable[str]) -> None:
        """Bring the URLs into the cache. New ones get their numbers in this order."""
        missing = {fingerprint(url): url for url in urls if url not in self._cache}
        # "+ 0" keeps the planner on the index of hashes, away from reading the whole crawl.
        query = _ENTRIES.where(
            crawl_urls.c.crawl_key + 0 == self._crawl_key,
            crawl_urls.c.url_hash.in_(sa.bindparam("hashes", expanding=True)),
        )
        for hashes in in_chunks(list(missing)):
            for row in connection.execute(query, {"hashes": hashes}).all():
                self._cache[row[1]] = FrontierEntry(*row)
        for url in missing.values():
            if url not in self._cache:
                self._cache[url] = FrontierEntry(self.size, url)
                self._changed.add(self._cache[url])
                self.size += 1

    def __getitem__(self, url: str) -> FrontierEntry:
        return self._cache[url]

    def changed(self, entry: FrontierEntry) -> None:
        """Note that an entry is to be saved."""
        self._changed.add(entry)

    def save(self, connection: Connection) -> None:
        if self._changed:
            changed = sorted(self._changed, key=attrgetter("number"))
            connection.execute(self._upsert, [self._row(entry) for entry in changed])
            self._changed.clear()
        if len(self._cache) > CACHED_ENTRIES:
            self._cache = dict(self.out)

    def hand_out(self, entries: Iterable[FrontierEntry]) -> list[FrontierEntry]:
        """The entries that were not out yet, and now are."""
        fresh = {each.url: each for each in entries if each.url not in self.out}
        for url, entry in fresh.items():
            self.out[url] = self._cache.setdefault(url, entry)
        return [self.out[url] for url in fresh]

    def best(self, connection: Connection, count: int) -> list[FrontierEntry]:
        """The queued entries that are not out, by priority and then by age."""
        query = (
            sa.select(crawl_urls.c.number)
            .where(self._ours, _IS_QUEUED)
            .order_by(crawl_urls.c.priority.desc(), crawl_urls.c.number)
            .limit(count + len(self.out))
        )
        out = {entry.number for entry in self.out.values()}
        numbers = [number for number in connection.scalars(query).all() if number not in out]
        return self.numbered(connection, numbers[:count])

    def numbered(self, connection: Connection, numbers: Sequence[int]) -> list[FrontierEntry]:
        found = {
            row[0]: self._cache.get(row[1]) or FrontierEntry(*row)
            for chunk in in_chunks(numbers)
            for row in connection.execute(
                _ENTRIES.where(self._ours, crawl_urls.c.number.in_(chunk))
            ).all()
        }
        return [found[number] for number in numbers]

    def unvisited_pages(
        self, connection: Connection, after: int, count: int
    ) -> list[FrontierEntry]:
        """Pages of earlier passes that this one has not asked for, by number."""
        query = (
            sa.select(crawl_urls.c.number)
            .join(pages, PAGE_OF_URL)
            .where(
                self._ours,
                crawl_urls.c.number > after,
                crawl_urls.c.state.in_([UrlState.HELD, UrlState.QUEUED]),
                pages.c.outcome.in_(LIVE_OUTCOMES),
            )
            .order_by(crawl_urls.c.number)
            .limit(count)
        )
        return self.numbered(connection, connection.scalars(query).all())

    def add_visits(self, connection: Connection, by_number: Mapping[int, int]) -> None:
        if by_number:
            connection.execute(
                crawl_urls.update()
                .where(self._ours, crawl_urls.c.number == sa.bindparam("visited"))
                .values(visits=crawl_urls.c.visits + sa.bindparam("more")),
                [{"visited": number, "more": more} for number, more in by_number.items()],
            )

    def _row(self, entry: FrontierEntry) -> dict[str, Any]:
        row = dict(zip(_FIELDS, _values_of(entry), strict=True))
        row.update(crawl_key=self._crawl_key, url_hash=fingerprint(entry.url), visits=0)
        return row
