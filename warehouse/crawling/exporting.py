"""The shape of the exported tables that have rows about a crawl, a site or a topic."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from warehouse.crawling.crawls import Crawl, crawl_named, crawl_names
from warehouse.database import Connection
from warehouse.exports import Export


def crawl_export(
    description: str,
    columns: Sequence[str],
    types: Mapping[str, type],
    rows: Callable[[Connection, Crawl], Any],
) -> Export:
    return Export(
        description,
        columns,
        lambda connection, name: rows(connection, crawl_named(connection, name)),
        types,
        subject="crawl, site or topic",
        names=crawl_names,
    )
