from collections.abc import Iterator
from typing import Any

import orjson
import sqlalchemy as sa

from nextpoll.crawling.outcomes import Outcome
from nextpoll.webpages.documents import FEATURES
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.exporting import crawl_export
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.crawling.results import folded_outcomes
from warehouse.database import Connection
from warehouse.tables.crawling import crawl_urls, pages

_COLUMNS = (
    *("url", "status", "depth", "title", "description", "outcome"),
    *("visits", "fetched_at", "changed_at", "metadata"),
)


def _rows(connection: Connection, crawl: Crawl) -> Iterator[tuple[Any, ...]]:
    left_out = [*folded_outcomes(crawl), Outcome.SOFT_404, Outcome.NOINDEX, Outcome.NOT_HTML]
    columns = [(pages if column in pages.c else crawl_urls).c[column] for column in _COLUMNS]
    query = (
        sa.select(*columns, pages.c.features)
        .where(crawl_urls.c.crawl_key == crawl.key, PAGE_OF_URL, pages.c.outcome.not_in(left_out))
        .order_by(crawl_urls.c.depth, crawl_urls.c.url)
        .execution_options(yield_per=2_000)
    )
    for *values, features in connection.execute(query):
        yield *values, *map(orjson.loads(features or "{}").get, FEATURES)


EXPORT = crawl_export(
    description="One row per distinct page of a crawl, site or topic, and per HTTP error.",
    columns=(*_COLUMNS, *FEATURES),
    types=dict.fromkeys(("status", "depth", "visits", *FEATURES), int),
    rows=_rows,
)
