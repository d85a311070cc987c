from collections.abc import Iterator
from typing import Any

from warehouse.crawling.crawls import Crawl
from warehouse.crawling.exporting import crawl_export
from warehouse.crawling.results import resolved_links
from warehouse.database import Connection


def _rows(connection: Connection, crawl: Crawl) -> Iterator[tuple[Any, ...]]:
    for link in resolved_links(connection, crawl):
        yield link.source_url, link.target_url, link.anchor, link.nofollow


EXPORT = crawl_export(
    description="One row per directed link of a crawl, site or topic, leading past redirects.",
    columns=("source_url", "target_url", "anchor", "nofollow"),
    types={"nofollow": bool},
    rows=_rows,
)
