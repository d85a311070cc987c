"""Reads what a crawl, site or topic has found."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, CrawlKind, Outcome, Reason, UrlState
from nextpoll.crawling.visits import why_no_page
from nextpoll.webpages.urls import page_key
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.frontier import PAGE_OF_URL, failed_for_now
from warehouse.database import Connection
from warehouse.tables.crawling import crawl_urls, links, page_feeds, page_observations, pages

# From the number of a URL to the number and URL of the page that it stands for.
Aliases = dict[int, tuple[int, str]]

_ROWS_AT_ONCE = 5_000
_PROBLEMS_SHOWN = 3


class DiscoveredFeed(NamedTuple):
    url: str
    title: str | None
    pages: int
    first_page_url: str


class ResolvedLink(NamedTuple):
    source_number: int
    target_number: int
    source_url: str
    target_url: str
    anchor: str
    nofollow: bool


def count_pages(connection: Connection, crawl_key: int) -> int:
    """Count the URLs that have answered in this pass, other than by a redirect."""
    query = (
        sa.select(sa.func.count())
        .select_from(crawl_urls.join(pages, PAGE_OF_URL))
        .where(
            crawl_urls.c.crawl_key == crawl_key,
            crawl_urls.c.state == UrlState.FETCHED,
            pages.c.outcome != Outcome.REDIRECT,
        )
    )
    return connection.execute(query).scalar_one()


def has_seen_a_page(connection: Connection, crawl_key: int) -> bool:
    seen = sa.exists().where(page_observations.c.crawl_key == crawl_key)
    return bool(connection.scalar(sa.select(seen)))


def last_fetched_at(connection: Connection, crawl_key: int) -> int | None:
    """Return the time at which a page last arrived or was confirmed, if the crawl holds one."""
    query = sa.select(sa.func.max(pages.c.fetched_at)).where(pages.c.crawl_key == crawl_key)
    latest: int | None = connection.scalar(query.where(pages.c.outcome.in_(LIVE_OUTCOMES)))
    return latest


def some_fetched_urls(connection: Connection, crawl_key: int) -> list[str]:
    """List the first URLs that have answered in this pass."""
    query = sa.select(crawl_urls.c.url).filter_by(crawl_key=crawl_key, state=UrlState.FETCHED)
    return list(connection.scalars(query.order_by(crawl_urls.c.number).limit(100)))


def count_put_off(connection: Connection, crawl_key: int, pass_number: int) -> int:
    """Count the URLs that failed in this pass for a reason that may go by itself."""
    query = sa.select(sa.func.count()).where(failed_for_now(crawl_key, pass_number))
    return (
        connection.scalar(query.where(crawl_urls.c.reason.is_distinct_from(Reason.PRIVATE_ADDRESS)))
        or 0
    )


def summarise(connection: Connection, crawl_key: int, pass_number: int) -> dict[str, Any]:
    """Count this pass's ``outcomes``, ``not_fetched`` by reason, ``changes`` and ``queued``."""

    def counts(column: sa.Column[str], *conditions: sa.ColumnElement[bool]) -> dict[str, int]:
        query = sa.select(column, sa.func.count()).where(*conditions).group_by(column)
        return dict(connection.execute(query.order_by(sa.func.count().desc(), column)).all())

    ours, state = crawl_urls.c.crawl_key == crawl_key, crawl_urls.c.state
    observed = page_observations.c
    return {
        "outcomes": counts(pages.c.outcome, ours, PAGE_OF_URL, state == UrlState.FETCHED),
        "not_fetched": counts(
            crawl_urls.c.reason, ours, state.in_([UrlState.HELD, UrlState.SKIPPED])
        ),
        "changes": counts(
            observed.change, observed.crawl_key == crawl_key, observed.pass_number == pass_number
        ),
        "queued": counts(state, ours, state == UrlState.QUEUED).get(UrlState.QUEUED, 0),
    }


def seed_problems(connection: Connection, crawl_key: int) -> list[str]:
    """Say for the first few seeds, or the URLs that they redirect to, why they gave no page."""
    url, seen = crawl_urls.c, page_observations.c
    # A stored page that stands keeps its status, so the latest answer is the observation's.
    observed = sa.select(seen.status).where(seen.crawl_key == crawl_key, seen.number == url.number)
    latest = observed.order_by(seen.pass_number.desc()).limit(1).scalar_subquery()
    failed = latest >= 400
    status = sa.case((failed, latest), else_=pages.c.status).label("status")
    query = (
        sa.select(url.url, url.detail, status, pages.c.outcome)
        .select_from(crawl_urls.outerjoin(pages, PAGE_OF_URL))
        .where(
            url.crawl_key == crawl_key,
            url.depth == 0,
            url.detail.is_not(None)
            | (url.state == UrlState.FETCHED)
            & (pages.c.outcome.not_in([*LIVE_OUTCOMES, Outcome.REDIRECT]) | failed),
        )
        .order_by(url.number)
        .limit(_PROBLEMS_SHOWN)
    )
    rows = connection.execute(query)
    return [why_no_page(row.url, row.detail, row.outcome, row.status) for row in rows]


def folded_outcomes(crawl: Crawl) -> list[Outcome]:
    """List the outcomes that only stand for another page. A site indexes each of its duplicates."""
    return [Outcome.REDIRECT, *([] if crawl.kind == CrawlKind.SITE else [Outcome.DUPLICATE])]


def aliases(connection: Connection, crawl: Crawl) -> Aliases:
    """Return the page that each redirect or duplicate comes to in the end."""
    target = (crawl_urls.c.crawl_key == pages.c.crawl_key) & (
        crawl_urls.c.number == pages.c.same_as_number
    )
    query = sa.select(pages.c.number, pages.c.same_as_number, crawl_urls.c.url).where(
        target, pages.c.crawl_key == crawl.key, pages.c.outcome.in_(folded_outcomes(crawl))
    )
    steps = {row.number: (row.same_as_number, row.url) for row in connection.execute(query)}
    ends = {}
    for number, end in steps.items():
        passed = {number}
        while end[0] in steps and end[0] not in passed:
            passed.add(end[0])
            end = steps[end[0]]
        if end[0] not in passed:  # A loop comes to nothing.
            ends[number] = end
    return ends


def presumed_aliases(connection: Connection, crawl: Crawl) -> Aliases:
    """Return the aliases, and each URL that was not fetched but is spelt like one that was.

    A limit can leave ``/index.html`` unfetched though every page links to it, and ``/`` is there.
    """
    ends = aliases(connection, crawl)
    urls = sa.select(crawl_urls.c.number, crawl_urls.c.url).where(
        crawl_urls.c.crawl_key == crawl.key
    )
    urls = urls.order_by(crawl_urls.c.number.desc()).execution_options(yield_per=_ROWS_AT_ONCE)
    is_fetched = sa.exists().where(PAGE_OF_URL)
    leads_to_a_page = is_fetched.where(pages.c.outcome.in_([*LIVE_OUTCOMES, Outcome.REDIRECT]))
    fetched = {
        page_key(row.url): ends.get(row.number, (row.number, row.url))
        for row in connection.execute(urls.where(leads_to_a_page))
    }
    unfetched = connection.execute(urls.where(~is_fetched))
    presumed = {row.number: end for row in unfetched if (end := fetched.get(page_key(row.url)))}
    onward = {alias: presumed.get(end[0], end) for alias, end in ends.items()}
    return onward | {alias: end for alias, end in presumed.items() if end[0] not in presumed}


def resolved_links(
    connection: Connection, crawl: Crawl, ends: Aliases | None = None
) -> Iterator[ResolvedLink]:
    """Yield each directed link between two pages once, leading past redirects and duplicates."""
    ends = aliases(connection, crawl) if ends is None else ends
    source, target = crawl_urls.alias(), crawl_urls.alias()
    link = links.c
    query = (
        sa.select(
            link.source_number,
            link.target_number,
            source.c.url,
            target.c.url,
            link.anchor,
            link.nofollow,
        )
        .join_from(
            links,
            source,
            (source.c.crawl_key == link.crawl_key) & (source.c.number == link.source_number),
        )
        .join(
            target, (target.c.crawl_key == link.crawl_key) & (target.c.number == link.target_number)
        )
        .where(link.crawl_key == crawl.key)
        .order_by(link.source_number, link.target_number)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    for number, rows in groupby(connection.execute(query), itemgetter(0)):
        if number in ends:
            continue
        seen = {number}
        for _, written, source_url, written_url, anchor, nofollow in rows:
            end, url = ends.get(written) or (written, written_url)
            if end not in seen:
                seen.add(end)
                yield ResolvedLink(number, end, source_url, url, anchor, bool(nofollow))


def advertised_feeds(
    connection: Connection, crawl_key: int, numbers: Collection[int] | None = None
) -> list[DiscoveredFeed]:
    """List the feeds that the pages, or those numbered, advertise. The commonest come first."""
    feed = page_feeds.c
    query = (
        sa.select(feed.number, feed.url, feed.title, crawl_urls.c.url)
        .where(feed.crawl_key == crawl_key, crawl_urls.c.crawl_key == crawl_key)
        .where(crawl_urls.c.number == feed.number)
        .order_by(feed.number, feed.position)
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    wanted = None if numbers is None else set(numbers)
    found: dict[str, DiscoveredFeed] = {}
    for number, url, title, page_url in connection.execute(query):
        if wanted is None or number in wanted:
            known = found.get(url) or DiscoveredFeed(url, title, 0, page_url)
            found[url] = known._replace(pages=known.pages + 1)
    return sorted(found.values(), key=lambda each: (-each.pages, each.url))
