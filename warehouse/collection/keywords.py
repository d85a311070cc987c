"""A web directory's categories, and the keywords. Its walk is a crawl with the dataset's name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Reason, UrlState
from warehouse.artifacts import Artifacts
from warehouse.database import Connection, chunks, insert_rows
from warehouse.datasets import lock_dataset
from warehouse.tables.collection import categories
from warehouse.tables.crawling import crawl_urls, crawls


class WalkProgress(NamedTuple):
    """The number of a walk's pages in each state. Those that robots.txt closes count as read."""

    read: int
    failed: int
    waiting: int


def clear_categories(connection: Connection, dataset: str) -> None:
    connection.execute(categories.delete().where(categories.c.dataset == dataset))


def directory_start(connection: Connection, dataset: str) -> str | None:
    start: str | None = connection.scalar(
        sa.select(categories.c.url).filter_by(dataset=dataset, path="")
    )
    return start


def add_categories(connection: Connection, dataset: str, urls: Mapping[str, str]) -> list[str]:
    """Store categories, whose URLs are given by path, and return the URLs of the new ones."""
    lock_dataset(connection, dataset)
    query = sa.select(categories.c.path).filter_by(dataset=dataset)
    new = set(urls)
    for paths in chunks(urls):
        new.difference_update(connection.scalars(query.where(categories.c.path.in_(paths))))
    rows = [(dataset, path, urls[path]) for path in sorted(new)]
    insert_rows(connection, categories, ("dataset", "path", "url"), rows)
    return [url for *_, url in rows]


def progress_of(connection: Connection, dataset: str) -> WalkProgress:
    url, count = crawl_urls.c, sa.func.count
    query = sa.select(
        count()
        .filter((url.state == UrlState.FETCHED) | (url.reason == Reason.ROBOTS))
        .label("read"),
        count().filter(url.state == UrlState.SKIPPED, url.reason != Reason.ROBOTS).label("failed"),
        count().filter(url.state == UrlState.QUEUED).label("waiting"),
    ).where(
        url.crawl_key == crawls.c.key,
        crawls.c.kind == CrawlKind.DIRECTORY,
        crawls.c.name == dataset,
    )
    return WalkProgress(**connection.execute(query).one()._mapping)


def category_paths(connection: Connection, dataset: str) -> list[str]:
    query = sa.select(categories.c.path).where(categories.c.dataset == dataset)
    return list(connection.scalars(query.where(categories.c.path != "")))


def save_keywords(
    artifacts: Artifacts, dataset: str, keywords: Sequence[str], tags: Mapping[str, Any]
) -> None:
    table = pl.DataFrame({"keyword": keywords}, schema={"keyword": pl.String})
    artifacts.write_table(_path(dataset), table, tags)


def load_keywords(artifacts: Artifacts, dataset: str) -> list[str]:
    if not artifacts.exists(_path(dataset)):
        return []
    return artifacts.read_table(_path(dataset))["keyword"].to_list()


def _path(dataset: str) -> str:
    return f"keywords/{dataset}.parquet"
