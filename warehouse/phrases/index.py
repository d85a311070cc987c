"""Keeps a site's index in step with its glossary and its stored pages. Nothing is fetched."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Ending, Outcome, PageChange, Reason, UrlState
from nextpoll.errors import NextpollError
from nextpoll.phrases.delivery import page_id
from nextpoll.phrases.lemmas import lemmatiser
from nextpoll.phrases.matching import Matcher
from nextpoll.webpages.urls import origin_of
from warehouse.crawling.crawls import Crawl, find_crawl
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.database import Connection, Database, chunks, insert_rows
from warehouse.phrases.sites import Site, site_named, stored_glossary, update_site
from warehouse.tables.crawling import crawl_urls, page_observations, pages
from warehouse.tables.phrases import glossary_entries, indexed_pages, page_phrases


class Update(NamedTuple):
    matched: int
    removed: int


def update_index(database: Database, name: str, progress: Callable[[int, int], None]) -> Update:
    """Match the pages whose text or glossary has changed, and drop those that are gone.

    Each batch is committed, so an interrupted update goes on where it stopped.
    """
    with database.read() as connection:
        site = site_named(connection, name)
        crawl = find_crawl(connection, CrawlKind.SITE, name)
        if crawl is None or not site.crawled_at or not site.revision:
            raise NextpollError(
                f"The site {name!r} has no {'stored pages' if site.revision else 'glossary'} yet. "
                f"Run: nextpoll index {site.url} --glossary FILE --name {name}"
            )
        stale, gone = _compare(connection, site, crawl)
        entries = stored_glossary(connection, site) if stale else []
    matcher = Matcher(entries, lemmatiser(site.lemmas) if site.lemmas and stale else None)
    matched = done = 0
    for numbers in chunks(stale):
        with database.read() as connection:
            rows, phrases = _match(connection, site, crawl, numbers, matcher)
        with database.write() as connection:
            _remove(connection, site, numbers)
            for table, new in ((indexed_pages, rows), (page_phrases, phrases)):
                insert_rows(connection, table, table.columns.keys(), new)
        matched, done = matched + len(rows), done + len(numbers)
        progress(done, len(stale))
    with database.write() as connection:
        _remove(connection, site, gone)
        earlier = glossary_entries.c.revision < site.revision
        connection.execute(glossary_entries.delete().filter_by(site_key=site.key).where(earlier))
        origins = sorted(set(map(origin_of, indexed_urls(connection, site.key))))
        update_site(connection, site.key, indexed_revision=site.revision, page_origins=origins)
    return Update(matched, len(gone))


def indexed_urls(connection: Connection, site_key: int) -> list[str]:
    return list(connection.scalars(sa.select(indexed_pages.c.url).filter_by(site_key=site_key)))


def change_times(connection: Connection, crawl_key: int, number: int) -> list[int]:
    """List the times at which a page was seen to be new or changed, rising."""
    query = (
        sa.select(page_observations.c.observed_at)
        .filter_by(crawl_key=crawl_key, number=number)
        .where(page_observations.c.change.in_([PageChange.NEW, PageChange.CHANGED]))
    )
    return sorted(connection.scalars(query))


def _compare(connection: Connection, site: Site, crawl: Crawl) -> tuple[list[int], list[int]]:
    """Return the numbers of the pages to match anew, and of those that leave the index."""
    page = indexed_pages.c
    query = sa.select(page.page_number, page.content_hash, page.revision).filter_by(
        site_key=site.key
    )
    indexed = {
        row.page_number: (row.content_hash, row.revision) for row in connection.execute(query)
    }
    live = sa.select(pages.c.number, pages.c.content_hash, crawl_urls.c.state).where(
        PAGE_OF_URL,
        pages.c.crawl_key == crawl.key,
        pages.c.outcome.in_([Outcome.OK, Outcome.DUPLICATE]),
        crawl_urls.c.reason.is_distinct_from(Reason.ROBOTS.value),
    )
    # Only a pass that ran to its end shows that nothing leads to a page any more.
    exhaustive = crawl.ending == Ending.EXHAUSTED
    wanted = {
        number: (content_hash, site.revision)
        for number, content_hash, state in connection.execute(live)
        if state != UrlState.HELD or (number in indexed and not exhaustive)
    }
    stale = sorted(number for number in wanted if wanted[number] != indexed.get(number))
    return stale, sorted(indexed.keys() - wanted.keys())


def _match(
    connection: Connection, site: Site, crawl: Crawl, numbers: Sequence[int], matcher: Matcher
) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    query = sa.select(
        crawl_urls.c.url, *pages.c["number", "content_hash", "metadata", "text"]
    ).where(
        PAGE_OF_URL,
        pages.c.crawl_key == crawl.key,
        pages.c.number.in_(numbers),
        pages.c.text.is_not(None),
    )
    rows: list[tuple[Any, ...]] = []
    phrases: list[tuple[Any, ...]] = []
    streamed = connection.execute(query, execution_options={"yield_per": 20})
    for url, number, content_hash, metadata, text in streamed:
        if "html" not in json.loads(metadata).get("header:content-type", ["html"])[0].lower():
            continue  # A feed, which no script runs on.
        rows.append((site.key, number, url, page_id(url, site.url), content_hash, site.revision))
        found = sorted(matcher.find(text).items())
        phrases += [(site.key, number, entry, "\n".join(spelled)) for entry, spelled in found]
    return rows, phrases


def _remove(connection: Connection, site: Site, numbers: Sequence[int]) -> None:
    """Remove pages from the index, and keep its other writers out until the commit."""
    if site_named(connection, site.name, lock=True).revision != site.revision:
        raise NextpollError(
            f"Another run has given the site {site.name!r} a newer glossary. Let that one finish."
        )
    for chunk in chunks(numbers):
        for table in (page_phrases, indexed_pages):
            ours = table.delete().filter_by(site_key=site.key)
            connection.execute(ours.where(table.c.page_number.in_(chunk)))
