"""What the crawl of a site is told. Nothing here imports Scrapy."""

from enum import StrEnum

from nextpoll.phrases.revisits import Fetch
from scrapers.crawling.arguments import CrawlArguments


class Discover(StrEnum):
    AUTO = "auto"
    SITEMAP = "sitemap"
    LINKS = "links"


class FoundBy(StrEnum):
    SITEMAP = "sitemap"
    HTML_SITEMAP = "HTML sitemap"
    LINKS = "links"


class SiteArguments(CrawlArguments):
    """The one seed is the site's home page."""

    discover: Discover = Discover.AUTO
    fetch: Fetch = Fetch.CHANGED

    def reaches_the_same_pages(self, other: "SiteArguments") -> bool:
        route = {"seeds", "discover", "scope", "max_pages", "max_depth", "allow_private"}
        return self.model_dump(include=route) == other.model_dump(include=route)
