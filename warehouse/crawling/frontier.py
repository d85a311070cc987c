"""A crawl's URLs: which are known, which are wanted, and which come next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, PASSING_REASONS, PageChange, UrlState
from nextpoll.crawling.visits import FrontierEntry
from nextpoll.statuses import FIRST_SERVER_ERROR, PASSING_CLIENT_ERRORS
from nextpoll.webpages.documents import fingerprint
from warehouse.database import Connection, chunks, insert, rows_by_name
from warehouse.tables.crawling import crawl_urls, page_observations, pages

CACHED_ENTRIES = 20_000
_FIELDS = [field.name for field in fields(FrontierEntry)]
_values_of = attrgetter(*_FIELDS)
_ENTRIES = sa.select(*(crawl_urls.c[name] for name in _FIELDS))
# Spelled out, not bound, so that the partial index applies.
_IS_QUEUED = crawl_urls.c.state == sa.literal_column(f"'{UrlState.QUEUED}'")

PAGE_OF_URL = (pages.c.crawl_key == crawl_urls.c.crawl_key) & (
    pages.c.number == crawl_urls.c.number
)


def failed_for_now(crawl_key: int, pass_number: int) -> sa.ColumnElement[bool]:
    """Select the URLs whose failure in this pass may not last."""
    url, seen = crawl_urls.c, page_observations.c
    # The server's own trouble shows in the page, or in the observation if a stored page stands.
    in_page = sa.exists().where(
        PAGE_OF_URL,
        (pages.c.status >= FIRST_SERVER_ERROR) | pages.c.status.in_(PASSING_CLIENT_ERRORS),
    )
    in_observation = sa.exists().where(
        _unavailable(crawl_key, pass_number), seen.number == url.number
    )
    server_failed = (url.state == UrlState.FETCHED) & (in_page | in_observation)
    return (url.crawl_key == crawl_key) & (url.reason.in_(PASSING_REASONS) | server_failed)


def queue_failed_again(connection: Connection, crawl_key: int, pass_number: int) -> None:
    """Give the URLs that failed for a passing reason another try in the same pass."""
    failed, seen = failed_for_now(crawl_key, pass_number), page_observations.c
    queued = {"state": UrlState.QUEUED.value, "reason": None, "detail": None}
    connection.execute(crawl_urls.update().where(failed).values(queued))
    again = sa.select(crawl_urls.c.number).where(crawl_urls.c.crawl_key == crawl_key, _IS_QUEUED)
    outdated = _unavailable(crawl_key, pass_number) & seen.number.in_(again)
    connection.execute(page_observations.delete().where(outdated))


def _unavailable(crawl_key: int, pass_number: int) -> sa.ColumnElement[bool]:
    seen = page_observations.c
    in_pass = (seen.crawl_key == crawl_key) & (seen.pass_number == pass_number)
    return in_pass & (seen.change == PageChange.UNAVAILABLE)


class Frontier:
    """The table ``crawl_urls`` behind a cache of bounded size, for the holder of the lease.

    Within one transaction, ``load`` the URLs, change them, and ``save``. An entry is "out" from
    when it is handed to the spider until it is settled. The table still says "queued" then, so
    after a kill it is simply fetched again.
    """

    def __init__(self, connection: Connection, crawl_key: int) -> None:
        self.out: dict[str, FrontierEntry] = {}
        # Origins whose URLs ``best`` passes over for now.
        self.avoided: Sequence[str] = ()
        self._crawl_key = crawl_key
        self._ours = crawl_urls.c.crawl_key == crawl_key
        self._cache: dict[str, FrontierEntry] = {}
        self._changed: set[FrontierEntry] = set()
        statement = insert(connection, crawl_urls)
        self._upsert = statement.on_conflict_do_update(
            index_elements=["crawl_key", "number"],
            set_={name: statement.excluded[name] for name in _FIELDS[2:]},
        )
        self._is_in_doubt = True
        self.begin(connection)

    def begin(self, connection: Connection) -> None:
        """Start a transaction, which ``roll_back`` can undo."""
        if self._is_in_doubt:  # A commit that failed may have gone through all the same.
            last = connection.scalar(sa.select(sa.func.max(crawl_urls.c.number)).where(self._ours))
            self.size: int = 0 if last is None else last + 1
        self._is_in_doubt = False
        self._out_before = [(entry, _values_of(entry)) for entry in self.out.values()]

    def roll_back(self) -> None:
        """Forget what a transaction changed that did not commit."""
        for entry, values in self._out_before:
            for name, value in zip(_FIELDS, values, strict=True):
                setattr(entry, name, value)
            self.out[entry.url] = entry
        self._cache, self._changed, self._is_in_doubt = dict(self.out), set(), True

    def load(self, connection: Connection, urls: Iterable[str]) -> list[FrontierEntry]:
        """Cache the URLs and return their entries. New ones are numbered in this order."""
        urls = list(urls)
        missing = {fingerprint(url): url for url in urls if url not in self._cache}
        # "+ 0" keeps the planner on the index of hashes, away from reading the whole crawl.
        query = _ENTRIES.where(
            crawl_urls.c.crawl_key + 0 == self._crawl_key,
            crawl_urls.c.url_hash.in_(sa.bindparam("hashes", expanding=True)),
        )
        for hashes in chunks(missing):
            for row in rows_by_name(connection.execute(query, {"hashes": hashes})):
                self._cache[row["url"]] = FrontierEntry(**row)
        for url in missing.values():
            if url not in self._cache:
                self._cache[url] = FrontierEntry(self.size, url)
                self._changed.add(self._cache[url])
                self.size += 1
        return [self._cache[url] for url in urls]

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
        """Mark the entries as out, and return those that were not yet."""
        fresh = {each.url: each for each in entries if each.url not in self.out}
        for url, entry in fresh.items():
            self.out[url] = self._cache.setdefault(url, entry)
        return [self.out[url] for url in fresh]

    def best(self, connection: Connection, count: int) -> list[FrontierEntry]:
        """Return the queued entries that are not out, by priority and then by age."""
        query = (
            sa.select(crawl_urls.c.number)
            .where(self._ours, _IS_QUEUED)
            .where(*(~crawl_urls.c.url.startswith(f"{o}/", autoescape=True) for o in self.avoided))
            .order_by(crawl_urls.c.priority.desc(), crawl_urls.c.number)
            .limit(count + len(self.out))
        )
        out = {entry.number for entry in self.out.values()}
        numbers = [number for number in connection.scalars(query).all() if number not in out]
        return self.numbered(connection, numbers[:count])

    def numbered(self, connection: Connection, numbers: Sequence[int]) -> list[FrontierEntry]:
        found = {
            row["number"]: self._cache.get(row["url"]) or FrontierEntry(**row)
            for chunk in chunks(numbers)
            for row in rows_by_name(
                connection.execute(_ENTRIES.where(self._ours, crawl_urls.c.number.in_(chunk)))
            )
        }
        return [found[number] for number in numbers]

    def was_redirected_from(
        self, connection: Connection, entry: FrontierEntry, source: FrontierEntry
    ) -> bool:
        """Tell whether the redirects that led to an entry passed through ``source``."""
        for _ in range(entry.redirects):
            if entry.parent_number is None:
                break
            if entry.parent_number == source.number:
                return True
            (entry,) = self.numbered(connection, [entry.parent_number])
        return False

    def unvisited_pages(
        self, connection: Connection, after: int, count: int
    ) -> list[FrontierEntry]:
        """Return the pages of earlier passes that this one has not asked for, by number."""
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

    def forget_visits(self, connection: Connection) -> None:
        visited = crawl_urls.update().where(self._ours, crawl_urls.c.visits > 0)
        connection.execute(visited.values(visits=0))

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
