import sqlalchemy as sa

from warehouse.crawling.crawls import Crawl
from warehouse.crawling.exporting import crawl_export
from warehouse.database import Connection
from warehouse.tables.crawling import crawl_urls, page_observations

_OBSERVED = ("pass_number", "change", "status", "observed_at")


def _rows(connection: Connection, crawl: Crawl) -> sa.Executable:
    key, observed = crawl.key, page_observations.c
    return (
        sa.select(crawl_urls.c.url, *observed[_OBSERVED])
        .where(observed.crawl_key == key, crawl_urls.c.crawl_key == key)
        .where(crawl_urls.c.number == observed.number)
        .order_by(observed.pass_number, crawl_urls.c.url)
    )


EXPORT = crawl_export(
    description="One row per page and pass: new, changed, unchanged, gone or unavailable.",
    columns=("url", *_OBSERVED),
    types={"pass_number": int, "status": int},
    rows=_rows,
)
