"""Watches the feeds that a crawl's pages advertise."""

import re
from collections.abc import Iterable

from nextpoll.names import checked_name
from scrapers.fetching.guard import allowance
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.results import DiscoveredFeed
from warehouse.database import Connection
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts

# Blogs advertise one of these for each post.
_COMMENTS = re.compile(r"comments feed$|kommentar-feed$|^comments on", re.IGNORECASE)


def watch_feeds(
    connection: Connection, dataset: str, crawl: Crawl, feeds: Iterable[DiscoveredFeed], now: int
) -> int:
    """Add the feeds to a dataset, but for those of comments, and count the new ones."""
    titles = {feed.url: feed.title for feed in feeds if not _COMMENTS.search(feed.title or "")}
    added = watch_urls(connection, checked_name(dataset), titles, now)
    # The hosts that the user named or allowed for the crawl, never those that pages named.
    allowed = [*crawl.arguments["seeds"], *crawl.arguments["allow_private"]]
    allow_hosts(connection, dataset, map(allowance, allowed))
    return added
