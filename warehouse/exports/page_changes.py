from typing import Any

import sqlalchemy as sa

from warehouse.crawling.crawls import crawl_named, crawl_names
from warehouse.database import Connection
from warehouse.exports import Export, PartitionKind
from warehouse.tables.crawling import crawl_urls, page_observations

_OBSERVED = {
    "pass_number": PartitionKind.INTEGER,
    "change": PartitionKind.TEXT,
    "status": PartitionKind.INTEGER,
    "observed_at": PartitionKind.TIME,
}


def _rows(connection: Connection, name: str) -> sa.Select[Any]:
    key, observed = crawl_named(connection, name).key, page_observations.c
    return (
        sa.select(crawl_urls.c.url, *(observed[column] for column in _OBSERVED))
        .where(observed.crawl_key == key, crawl_urls.c.crawl_key == key)
        .where(crawl_urls.c.number == observed.number)
        .order_by(observed.pass_number, crawl_urls.c.url)
    )


EXPORT = Export(
    description="One row per page and pass: new, changed, unchanged, gone or unavailable.",
    subject="crawl, site or topic",
    columns={"url": PartitionKind.TEXT, **_OBSERVED},
    names=crawl_names,
    rows=_rows,
)
