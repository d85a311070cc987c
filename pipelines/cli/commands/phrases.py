"""``nextpoll index`` and ``nextpoll lookup``."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpoll.names import DEFAULT_NAME
from pipelines.cli.derived import command
from pipelines.cli.options import Name

if TYPE_CHECKING:
    from scrapers.phrases.arguments import GlossaryOptions, PagesOptions, SiteOptions

app = typer.Typer()


@command(
    app,
    site="scrapers.phrases.arguments:SiteOptions",
    glossary="scrapers.phrases.arguments:GlossaryOptions",
    pages="scrapers.phrases.arguments:PagesOptions",
)
def index(
    site: "SiteOptions",
    glossary: "GlossaryOptions",
    pages: "PagesOptions",
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The home page.")] = None,
    name: Name = DEFAULT_NAME,
    static: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the script and the index as files, too."),
    ] = None,
) -> None:
    """Find which glossary entries each page of a site contains.

    Run again, it downloads only what has changed; with a changed glossary, nothing. With no URL,
    it uses the options of its last run.
    """
    from nextpoll.webpages.urls import seed_url
    from pipelines.launch import launch, metadata_of
    from warehouse.phrases.files import export_site
    from warehouse.phrases.sites import site_named
    from warehouse.workspace import Workspace

    # Resolved here, so that no password reaches the run's stored configuration.
    site = site.model_copy(update={"url": url and seed_url(url, as_typed=True)})
    config = {"site_settings": site, "glossary": glossary, "site_pages": pages}
    workspace = Workspace.from_environment()
    result = launch(workspace, "index_site", name, config)
    _print_summary(name, metadata_of(result, "site_pages"), metadata_of(result, "phrase_index"))
    if static:
        with workspace.database.read() as connection:
            written = export_site(connection, site_named(connection, name), static)
        print(f"Wrote marker.js and {written:,} pages' indexes to {static}.")


@app.command()
def lookup(
    phrase: Annotated[str, typer.Argument(help="A glossary entry's phrase, in any case.")],
    name: Name = DEFAULT_NAME,
) -> None:
    """List the pages of an indexed site that contain a glossary entry."""
    from warehouse.phrases.lookup import pages_with
    from warehouse.phrases.sites import site_named
    from warehouse.workspace import Workspace

    with Workspace.from_environment().database.read() as connection:
        urls = pages_with(connection, site_named(connection, name), phrase)
    typer.echo("\n".join(urls) or f"No page has a glossary entry {phrase!r}.", err=not urls)


def _print_summary(name: str, crawled: Mapping[str, Any], indexed: Mapping[str, Any]) -> None:
    print(
        f"Site {name!r}: {indexed['pages']:,} pages indexed, found by {crawled['found_by']}. "
        f"{indexed['entries_found']:,} of {indexed['entries']:,} glossary entries occur, "
        f"on {indexed['pages_with_phrases']:,} pages."
    )
    if crawled["fetch"] == "none":
        print("Stored text was used and nothing was fetched. Run again to look for changes.")
        return
    if crawled["ending"] == "max_pages":
        print(f"It stopped at --max-pages, with {crawled['queued']:,} URLs still queued.")
    changes = {key: count for key, count in crawled["changes"].items() if key != "gone"}
    changes |= {"removed from the index": indexed["removed"]}
    outcomes = crawled["outcomes"].items()
    left_out = {key: n for key, n in outcomes if key not in ("ok", "duplicate", "redirect")}
    unwanted = ("out_of_scope", "not_followed", "not_reached", "not_html")
    left_out |= {key: n for key, n in crawled["not_fetched"].items() if key not in unwanted}
    for label, counts, table in (
        ("Since the last run", changes if crawled["pass_number"] > 1 else {}, "page_changes"),
        ("Left out", left_out, "urls"),
    ):
        if listed := ", ".join(f"{count:,} {key}" for key, count in counts.items() if count):
            print(f"{label}: {listed} (nextpoll export {table} --name {name}).")
