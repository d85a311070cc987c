from collections.abc import Iterator
from typing import Any

from warehouse.crawling.crawls import crawl_named, crawl_names
from warehouse.crawling.results import resolved_links
from warehouse.database import Connection
from warehouse.exports import Export


def _rows(connection: Connection, name: str) -> Iterator[tuple[Any, ...]]:
    for link in resolved_links(connection, crawl_named(connection, name)):
        yield link.source_url, link.target_url, link.anchor, link.nofollow


EXPORT = Export(
    description="One row per directed link of a crawl, site or topic, leading past redirects.",
    subject="crawl, site or topic",
    columns=("source_url", "target_url", "anchor", "nofollow"),
    types={"nofollow": bool},
    names=crawl_names,
    rows=_rows,
)
