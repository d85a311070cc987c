"""A site, its glossary and its pages, and the index of which phrases each page contains."""

import time
from pathlib import Path
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.crawling.samples import CrawlLimits, crawl_metadata
from assets.fetching import run_spider
from assets.partitions import SITES
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME, checked_name
from nextpoll.phrases.glossary import Case
from nextpoll.phrases.lemmas import lemmatiser
from nextpoll.phrases.revisits import Fetch
from nextpoll.webpages.urls import host_of, origin_of, seed_url
from scrapers.phrases.arguments import SiteArguments
from warehouse.crawling.crawls import find_crawl
from warehouse.database import Connection
from warehouse.phrases import sites
from warehouse.phrases.glossary_file import read_glossary
from warehouse.phrases.index import update_index
from warehouse.phrases.lookup import totals

GROUP = "phrase_indexing"


class SiteConfig(CrawlLimits):
    url: str | None = Field(
        default=None,
        description="The site's home page. Without it, the last run's crawl options still hold.",
    )
    discover: Literal["auto", "sitemap", "links"] = Field(
        default="auto",
        description="How to find pages. auto tries sitemaps, then an HTML sitemap, then links.",
    )
    owner: str | None = Field(default=None, description="Whose site it is. Kept until changed.")
    origins: list[str] | None = Field(
        default=None,
        description="Further origins whose pages may load the index. Kept until changed.",
    )


class GlossaryConfig(dg.Config):
    path: str | None = Field(
        default=None,
        description="A CSV, xlsx or JSON file with the columns phrase and explanation. "
        "Without it, the stored glossary stays.",
    )
    case: Literal["auto", "sensitive", "insensitive"] = Field(
        default="auto",
        description="The case rule for rows that have none. With auto, capitals must match.",
    )
    lemmas: str | None = Field(
        default=None, description="Also match inflections: de, en or none. Kept until changed."
    )


class PagesConfig(dg.Config):
    fetch: Literal["auto", "none", "due", "changed", "all"] = Field(
        default="auto",
        description="Which stored pages to ask for again. auto is none when the glossary has "
        "changed, and changed otherwise.",
    )


@dg.asset(partitions_def=SITES, group_name=GROUP, kinds={"sql"})
def site_settings(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SiteConfig
) -> dg.MaterializeResult[None]:
    """A site's owner and address, and how its pages are found."""
    name = context.partition_key
    given = config.model_dump(exclude_defaults=True, exclude={"url", "owner", "origins"})
    with workspace.database.write() as connection:
        if config.url:
            sites.add_site(connection, name, DEFAULT_NAME, seed_url(config.url))
        site = sites.site_named(connection, name, lock=True)
        earlier = {"name": name, "seeds": [config.url]} if config.url else site.arguments
        arguments = SiteArguments.model_validate(earlier | given)
        (url,) = arguments.seeds
        hosts = {host_of(each).removeprefix("www.") for each in (url, site.url)}
        if site.indexed_revision and len(hosts) > 1:
            raise NextpollError(f"The site {name!r} is {site.url}. Give {url} another --name.")
        origins = site.registered_origins if config.origins is None else config.origins
        settings: dict[str, Any] = {
            "url": url,
            "owner": checked_name(config.owner or site.owner),
            "arguments": arguments.model_dump(mode="json"),
            "registered_origins": [origin_of(seed_url(each)) for each in origins if each],
        }
        sites.update_site(connection, site.key, **settings)
    return dg.MaterializeResult(metadata=settings)


@dg.asset(partitions_def=SITES, deps=[site_settings], group_name=GROUP, kinds={"sql"})
def glossary(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: GlossaryConfig
) -> dg.MaterializeResult[None]:
    """One row per hard phrase, with its explanation, case rule and inflected forms."""
    name = context.partition_key
    if config.case != "auto" and not config.path:
        raise NextpollError("--case applies as a glossary is read. Give --glossary FILE with it.")
    with workspace.database.read() as connection:
        site = sites.site_named(connection, name)
        entries = [] if config.path else sites.stored_glossary(connection, site)
    if config.path:
        entries = read_glossary(Path(config.path), Case(config.case), lambda m: warn(context, m))
    if not entries:
        raise NextpollError(f"The site {name!r} has no glossary yet. Give one: --glossary FILE")
    lemmas = None if config.lemmas == "none" else config.lemmas or site.lemmas
    if lemmas:
        lemmatiser(lemmas)  # If the library is missing, say so before the crawl.
    with workspace.database.write() as connection:
        changed = sites.store_glossary(connection, name, entries, lemmas)
    guessed = sum(entry.case is Case.AUTO and not entry.ignores_case for entry in entries)
    if changed and guessed:
        say(
            context,
            f"Capitals must match in {guessed:,} of {len(entries):,} glossary entries. "
            "--case insensitive changes that.",
        )
    return dg.MaterializeResult(
        metadata={"dagster/row_count": len(entries), "changed": changed, "lemmas": lemmas}
    )


@dg.asset(partitions_def=SITES, deps=[glossary], group_name=GROUP, kinds={"scrapy", "sql"})
def site_pages(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: PagesConfig
) -> dg.MaterializeResult[None]:
    """Every page of a site with its visible text, found by sitemaps or by links."""
    with workspace.database.read() as connection:
        site = sites.site_named(connection, context.partition_key)
        usual = Fetch.NONE if _only_the_glossary_is_new(connection, site) else Fetch.CHANGED
    fetch = usual if config.fetch == "auto" else Fetch(config.fetch)
    if fetch is Fetch.NONE:
        return dg.MaterializeResult(metadata={"fetch": fetch.value, "found_by": site.found_by})
    arguments = SiteArguments.model_validate(site.arguments | {"fetch": fetch})
    result = run_spider(context, workspace, "scrapers.phrases.spider:SiteSpider", arguments)
    with workspace.database.write() as connection:
        now = int(time.time())
        sites.update_site(connection, site.key, found_by=result["found_by"], crawled_at=now)
    return dg.MaterializeResult(metadata={"fetch": fetch.value, **crawl_metadata(result)})


@dg.asset(partitions_def=SITES, deps=[glossary, site_pages], group_name=GROUP, kinds={"sql"})
def phrase_index(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam
) -> dg.MaterializeResult[None]:
    """One row per page and glossary entry that it contains, worked out from the stored text."""
    name = context.partition_key
    update = update_index(
        workspace.database,
        name,
        lambda done, of: say(context, f"Matched {done:,} of {of:,} pages."),
    )
    with workspace.database.read() as connection:
        counts = totals(connection, sites.site_named(connection, name))
    return dg.MaterializeResult(
        metadata={"dagster/row_count": counts.matches, **counts._asdict(), **update._asdict()}
    )


def _only_the_glossary_is_new(connection: Connection, site: sites.Site) -> bool:
    crawl = find_crawl(connection, CrawlKind.SITE, site.name)
    if crawl is None or not 0 < site.indexed_revision < site.revision:
        return False
    now, before = map(SiteArguments.model_validate, (site.arguments, crawl.arguments))
    return now.reaches_the_same_pages(before)
