from warehouse.crawling.crawls import Crawl
from warehouse.crawling.exporting import crawl_export
from warehouse.crawling.results import DiscoveredFeed, advertised_feeds
from warehouse.database import Connection


def _rows(connection: Connection, crawl: Crawl) -> list[DiscoveredFeed]:
    return advertised_feeds(connection, crawl.key)


EXPORT = crawl_export(
    description="One row per feed that the pages of a crawl, site or topic advertise.",
    columns=("url", "title", "pages", "first_page_url"),
    types={"pages": int},
    rows=_rows,
)
