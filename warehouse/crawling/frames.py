"""A crawl's pages and links as tables for analysis."""

from array import array

import polars as pl
import sqlalchemy as sa

from nextpoll.crawling.outcomes import Outcome
from nextpoll.webpages.documents import FEATURES
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.crawling.results import aliases, resolved_links
from warehouse.database import Connection
from warehouse.tables.crawling import crawl_urls, pages

_URL_SCHEMA = {"number": pl.Int64, "url": pl.String, "depth": pl.Int64, "visits": pl.Int64}
_PAGE_COLUMNS = ("outcome", "title", "description", "metadata", "features")


def page_table(connection: Connection, crawl: Crawl) -> pl.DataFrame:
    """One row per distinct page, by number, with a column for each of ``FEATURES``.

    ``metadata`` is JSON. A random walk's visits to a duplicate count for the original.
    """
    ours = crawl_urls.c.crawl_key == crawl.key
    query = (
        sa.select(*(crawl_urls.c[name] for name in _URL_SCHEMA), *pages.c[_PAGE_COLUMNS])
        .where(ours, PAGE_OF_URL, pages.c.outcome.in_([Outcome.OK, Outcome.NOINDEX]))
        .order_by(crawl_urls.c.number)
    )
    schema = _URL_SCHEMA | dict.fromkeys(_PAGE_COLUMNS, pl.String)
    table = pl.DataFrame([tuple(row) for row in connection.execute(query)], schema, orient="row")
    ends = aliases(connection, crawl)
    visited = sa.select(crawl_urls.c.number, crawl_urls.c.visits).where(
        ours, crawl_urls.c.visits > 0
    )
    more: dict[int, int] = {}
    for number, visits in connection.execute(visited):
        if number in ends:
            more[ends[number][0]] = more.get(ends[number][0], 0) + visits
    return table.with_columns(
        pl.col("visits") + pl.col("number").replace_strict(more, default=0, return_dtype=pl.Int64),
        pl.col("features").str.json_decode(pl.Struct(dict.fromkeys(FEATURES, pl.Int64))),
    ).unnest("features")


def link_table(connection: Connection, crawl: Crawl) -> pl.DataFrame:
    """``source_number, target_number``. Many targets were not fetched, and have no page."""
    sources, targets = array("q"), array("q")
    for link in resolved_links(connection, crawl):
        sources.append(link.source_number)
        targets.append(link.target_number)
    columns = {"source_number": sources, "target_number": targets}
    return pl.DataFrame([pl.Series(name, values, pl.Int64) for name, values in columns.items()])
