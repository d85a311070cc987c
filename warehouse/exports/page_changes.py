import sqlalchemy as sa

from warehouse.crawling.crawls import crawl_named, crawl_names
from warehouse.database import Connection
from warehouse.exports import Export
from warehouse.tables.crawling import crawl_urls, page_observations

_OBSERVED = ("pass_number", "change", "status", "observed_at")


def _rows(connection: Connection, name: str) -> sa.Executable:
    key, observed = crawl_named(connection, name).key, page_observations.c
    return (
        sa.select(crawl_urls.c.url, *observed[_OBSERVED])
        .where(observed.crawl_key == key, crawl_urls.c.crawl_key == key)
        .where(crawl_urls.c.number == observed.number)
        .order_by(observed.pass_number, crawl_urls.c.url)
    )


EXPORT = Export(
    description="One row per page and pass: new, changed, unchanged, gone or unavailable.",
    subject="crawl, site or topic",
    columns=("url", *_OBSERVED),
    types={"pass_number": int, "status": int},
    names=crawl_names,
    rows=_rows,
)
