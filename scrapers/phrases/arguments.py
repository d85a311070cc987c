"""What the crawl of a site is told. Nothing here imports Scrapy."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from nextpoll.options import Flag, Options
from nextpoll.phrases.revisits import Fetch
from scrapers.crawling.arguments import CrawlArguments, CrawlLimits
from warehouse.paths import InputFile


class SiteOptions(CrawlLimits):
    url: str | None = Field(
        default=None,
        description="The site's home page. Without it, the last run's crawl options still hold.",
    )
    discover: Literal["auto", "sitemap", "links"] = Field(
        default="auto",
        description="How to find pages. auto tries sitemaps, then an HTML sitemap, then links.",
    )
    owner: Annotated[str | None, Flag(metavar="NAME")] = Field(
        default=None, description="Whose site it is. Kept until changed."
    )
    origins: Annotated[list[str] | None, Flag("--origin", "URL")] = Field(
        default=None,
        description="Further origins whose pages may load the index. Kept until changed.",
    )


class GlossaryOptions(Options):
    path: Annotated[InputFile | None, Flag("--glossary", "FILE")] = Field(
        default=None,
        description="A CSV, xlsx or JSON file with the columns phrase and explanation. "
        "Without it, the stored glossary stays.",
    )
    case: Literal["auto", "sensitive", "insensitive"] = Field(
        default="auto",
        description="The case rule for rows that have none. With auto, capitals must match.",
    )
    lemmas: Annotated[str | None, Flag(metavar="de|en|none")] = Field(
        default=None, description="Also match inflections: de, en or none. Kept until changed."
    )


class PagesOptions(Options):
    fetch: Literal["auto", "none", "due", "changed", "all"] = Field(
        default="auto",
        description="Which stored pages to ask for again. 'changed' spares those whose only sign "
        "of change, the sitemap's lastmod, is as before. 'auto' means 'none' if only the glossary "
        "is new, and else 'changed'.",
    )


class Discover(StrEnum):
    AUTO = "auto"
    SITEMAP = "sitemap"
    LINKS = "links"


class FoundBy(StrEnum):
    SITEMAP = "sitemap"
    HTML_SITEMAP = "HTML sitemap"
    LINKS = "links"


class SiteArguments(CrawlArguments):
    """A run's options, made whole. The one seed is the site's home page."""

    discover: Discover = Discover.AUTO
    fetch: Fetch = Fetch.CHANGED

    def reaches_the_same_pages(self, other: "SiteArguments") -> bool:
        route = {"seeds", "discover", "scope", "max_pages", "max_depth", "allow_private"}
        return self.model_dump(include=route) == other.model_dump(include=route)
