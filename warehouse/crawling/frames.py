"""A crawl's pages and links as tables for analysis."""

from array import array
from typing import Any

import polars as pl
import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Outcome
from nextpoll.errors import NextpollError
from nextpoll.webpages.documents import FEATURES
from warehouse.artifacts import Artifacts
from warehouse.crawling.crawls import Crawl, list_crawls
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.crawling.results import (
    aliases,
    count_put_off,
    last_fetched_at,
    presumed_aliases,
    resolved_links,
)
from warehouse.database import Connection
from warehouse.derived import Derived, read_derived
from warehouse.tables.crawling import crawl_urls, pages
from warehouse.workspace import Workspace

_URL_SCHEMA = {"number": pl.Int64, "url": pl.String, "depth": pl.Int64, "visits": pl.Int64}
_PAGE_COLUMNS = ("outcome", "title", "description", "metadata", "features")
_MOST_COMPARED = 5


def write_crawled(workspace: Workspace, crawl: Crawl) -> dict[str, int]:
    """Freeze the crawl's ``pages`` and ``links`` as artifacts, and count the rows of each."""
    with workspace.database.read() as connection:
        tables = {"pages": page_table(connection, crawl), "links": link_table(connection, crawl)}
        state = {
            "started_at": crawl.started_at,
            "ending": crawl.ending,
            "fetched_at": last_fetched_at(connection, crawl.key),
            "put_off": count_put_off(connection, crawl.key, crawl.pass_number),
        }
    tags = {key: crawl.arguments[key] for key in ("strategy", "scope", "seeds", "seed")}
    tags |= {"pass_number": crawl.pass_number, "ending": crawl.ending, "last_pass": state}
    for name, table in tables.items():
        workspace.artifacts.write_table(f"crawls/{crawl.name}/{name}.parquet", table, tags)
    return {name: table.height for name, table in tables.items()}


def read_crawled(
    artifacts: Artifacts, name: str, table: str
) -> tuple[pl.DataFrame, dict[str, Any]]:
    path = f"crawls/{name}/{table}.parquet"
    if not artifacts.exists(path):
        raise NextpollError(f"The crawl {name!r} has no page_metadata yet. Materialize it first.")
    return artifacts.read_tagged_table(path)


def other_samples(
    workspace: Workspace, name: str, own: Derived, wanted: list[str]
) -> dict[str, Derived]:
    """Read the samples of the wanted crawls, or else of the latest that share a host."""
    with workspace.database.read() as connection:
        crawls = list_crawls(connection, CrawlKind.CRAWL)
    found: dict[str, Derived] = {}
    hosts = set(own.table["host"])
    for crawl in sorted(crawls, key=lambda crawl: -(crawl.started_at or 0)):
        fits = crawl.name in wanted if wanted else len(found) < _MOST_COMPARED
        other = read_derived(workspace.artifacts, "page_sample", crawl.name) if fits else None
        if other and crawl.name != name and (wanted or hosts & set(other.table["host"])):
            found[crawl.name] = other
    for missing in sorted(set(wanted) - {name, *found}):
        raise NextpollError(
            f"There is no analysed crawl {missing!r} to compare with. "
            f"Run 'nextpoll web-report --name {missing}' first."
        )
    return found


def page_table(connection: Connection, crawl: Crawl) -> pl.DataFrame:
    """Return one row per distinct page, by number, with a column for each of ``FEATURES``.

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
    """Return each link's ``source_number`` and ``target_number``. Many targets have no page."""
    sources, targets = array("q"), array("q")
    for link in resolved_links(connection, crawl, presumed_aliases(connection, crawl)):
        sources.append(link.source_number)
        targets.append(link.target_number)
    columns = {"source_number": sources, "target_number": targets}
    return pl.DataFrame([pl.Series(name, values, pl.Int64) for name, values in columns.items()])
