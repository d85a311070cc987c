"""A site, its glossary and its pages, and the index of which phrases each page contains."""

import time
from functools import partial

import dagster as dg

from assets.crawling.samples import crawl_metadata
from assets.fetching import run_spider
from assets.partitions import SITES
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from nextpoll.phrases.glossary import Case
from nextpoll.phrases.revisits import Fetch
from scrapers.phrases.arguments import GlossaryOptions, PagesOptions, SiteArguments, SiteOptions
from scrapers.phrases.sites import chosen_glossary, configure_site, usual_fetch
from warehouse.phrases import sites
from warehouse.phrases.index import update_index
from warehouse.phrases.lookup import totals

GROUP = "phrase_indexing"


class SiteConfig(dg.Config, SiteOptions):
    """The settings of a site and its crawl."""


class GlossaryConfig(dg.Config, GlossaryOptions):
    """The settings of a site's glossary."""


class PagesConfig(dg.Config, PagesOptions):
    """The setting of which pages are fetched."""


@dg.asset(partitions_def=SITES, group_name=GROUP, kinds={"sql"})
def site_settings(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: SiteConfig
) -> dg.MaterializeResult[None]:
    """A site's owner and address, and how its pages are found."""
    with workspace.database.write() as connection:
        settings = configure_site(connection, context.partition_key, config)
    return dg.MaterializeResult(metadata=settings)


@dg.asset(partitions_def=SITES, deps=[site_settings], group_name=GROUP, kinds={"sql"})
def glossary(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, config: GlossaryConfig
) -> dg.MaterializeResult[None]:
    """One row per hard phrase, with its explanation, case rule and inflected forms."""
    name = context.partition_key
    with workspace.database.read() as connection:
        entries, lemmas = chosen_glossary(connection, name, config, partial(warn, context))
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
        fetch = usual_fetch(connection, site) if config.fetch == "auto" else Fetch(config.fetch)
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
