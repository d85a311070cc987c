"""Applies a run's options to a stored site: its address, its glossary, and what to fetch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nextpoll.crawling.outcomes import CrawlKind
from nextpoll.errors import NextpollError
from nextpoll.names import DEFAULT_NAME, checked_name
from nextpoll.phrases.glossary import Case, GlossaryEntry
from nextpoll.phrases.lemmas import lemmatiser
from nextpoll.phrases.revisits import Fetch
from nextpoll.webpages.urls import host_of, origin_of, seed_url
from scrapers.phrases.arguments import GlossaryOptions, SiteArguments, SiteOptions
from warehouse.crawling.crawls import last_arguments
from warehouse.database import Connection
from warehouse.phrases import sites
from warehouse.phrases.glossary_file import read_glossary


def configure_site(connection: Connection, name: str, options: SiteOptions) -> dict[str, Any]:
    """Create or amend the site, and return its settings."""
    given = options.model_dump(exclude_defaults=True, exclude={"url", "owner", "origins"})
    if options.url:
        sites.add_site(connection, name, DEFAULT_NAME, seed_url(options.url))
    site = sites.site_named(connection, name, lock=True)
    earlier = {"name": name, "seeds": [options.url]} if options.url else site.arguments
    arguments = SiteArguments.model_validate(earlier | given)
    (url,) = arguments.seeds
    hosts = {host_of(each).removeprefix("www.") for each in (url, site.url)}
    if site.indexed_revision and len(hosts) > 1:
        raise NextpollError(f"The site {name!r} is {site.url}. Give {url} another --name.")
    origins = site.registered_origins if options.origins is None else options.origins
    settings = {
        "url": url,
        "owner": checked_name(options.owner or site.owner),
        "arguments": arguments.model_dump(mode="json"),
        "registered_origins": [origin_of(seed_url(each)) for each in origins if each],
    }
    sites.update_site(connection, site.key, **settings)
    return settings


def chosen_glossary(
    connection: Connection, name: str, options: GlossaryOptions, warn: Callable[[str], None]
) -> tuple[list[GlossaryEntry], str | None]:
    """Return the entries and the language of lemmas, as given or else as stored."""
    if options.case != "auto" and not options.path:
        raise NextpollError("--case applies as a glossary is read. Give --glossary FILE with it.")
    site = sites.site_named(connection, name)
    if options.path:
        entries = read_glossary(Path(options.path), Case(options.case), warn)
    elif not (entries := sites.stored_glossary(connection, site)):
        raise NextpollError(f"The site {name!r} has no glossary yet. Give one: --glossary FILE")
    if lemmas := None if options.lemmas == "none" else options.lemmas or site.lemmas:
        lemmatiser(lemmas)  # If the library is missing, say so before the crawl.
    return entries, lemmas


def usual_fetch(connection: Connection, site: sites.Site) -> Fetch:
    """Choose to fetch nothing if only the glossary is new, and else what has changed."""
    before = last_arguments(connection, CrawlKind.SITE, site.name)
    if before and 0 < site.indexed_revision < site.revision:
        now, then = map(SiteArguments.model_validate, (site.arguments, before))
        return Fetch.NONE if now.reaches_the_same_pages(then) else Fetch.CHANGED
    return Fetch.CHANGED
