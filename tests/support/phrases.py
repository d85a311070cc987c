"""Indexes a site in the test's own process, without Dagster."""

from nextpoll.phrases.glossary import GlossaryEntry
from scrapers.phrases.arguments import SiteArguments
from scrapers.phrases.spider import SiteSpider
from tests.support.spiders import run_here
from warehouse.phrases import sites
from warehouse.phrases.index import indexed_urls, update_index

TEA = [GlossaryEntry("tea", "A drink.")]


def urlset(*paths, hints=""):
    return f"<urlset>{''.join(f'<url><loc>{path}</loc>{hints}</url>' for path in paths)}</urlset>"


def reindex(workspace, entries, lemmas=None, progress=lambda *_: None):
    with workspace.database.write() as connection:
        sites.store_glossary(connection, "default", entries, lemmas)
    return update_index(workspace.database, "default", progress)


def index(workspace, url, entries=TEA, said=None, lemmas=None, **options):
    """The spider's result, with the indexed ``paths``."""
    arguments = SiteArguments(name="default", seeds=[url], delay=0, **options)
    with workspace.database.write() as connection:
        sites.add_site(connection, "default", "default", arguments.seeds[0])
        site = sites.site_named(connection, "default")
        sites.update_site(connection, site.key, crawled_at=1, found_by="links")
    result = run_here(workspace, SiteSpider, arguments, said)
    reindex(workspace, entries, lemmas)
    with workspace.database.read() as connection:
        urls = indexed_urls(connection, site.key)
    return {**result, "paths": sorted("/" + each.split("/", 3)[3] for each in urls)}


def marks(page):
    """The marked pieces of text on a page in the browser."""
    page.wait_for_selector("html[data-nextpoll=ready]")
    return page.evaluate("[...(CSS.highlights.get('nextpoll-phrase') ?? [])].map(String)")
