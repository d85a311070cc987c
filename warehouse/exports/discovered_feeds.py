from warehouse.crawling.crawls import crawl_named, crawl_names
from warehouse.crawling.results import DiscoveredFeed, advertised_feeds
from warehouse.database import Connection
from warehouse.exports import Export


def _rows(connection: Connection, name: str) -> list[DiscoveredFeed]:
    return advertised_feeds(connection, crawl_named(connection, name).key)


EXPORT = Export(
    description="One row per feed that the pages of a crawl, site or topic advertise.",
    subject="crawl, site or topic",
    columns=("url", "title", "pages", "first_page_url"),
    types={"pages": int},
    names=crawl_names,
    rows=_rows,
)
