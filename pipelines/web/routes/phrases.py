"""Phrase indexes: pages for their owner, and JSON and a script for a site's visitors."""

import re

import xxhash
from fastapi import APIRouter, HTTPException, Request, Response

from nextpoll.phrases.delivery import PAGE_ID, SCRIPT_NAME, marker_script, page_id
from nextpoll.webpages.urls import canonical_url
from pipelines.web.pages import MenuEntry, WorkspaceParam, render
from warehouse.database import Connection, storable
from warehouse.phrases.lookup import commonest_entries, page_indexes, pages_with, totals
from warehouse.phrases.sites import Site, all_sites, find_site

MAX_AGE_SECONDS = 600
_LISTED = 500

section = MenuEntry("Phrases", "/phrases", "Which hard phrases each of a site's pages contains.")
router = APIRouter()
public_router = APIRouter()


@router.get("/phrases")
def list_sites(request: Request, workspace: WorkspaceParam) -> Response:
    with workspace.database.read() as connection:
        sites = [(site, totals(connection, site)) for site in all_sites(connection)]
    return render(request, "phrases/sites.html", sites=sites)


@router.get("/phrases/{name}")
def show_site(request: Request, workspace: WorkspaceParam, name: str, q: str = "") -> Response:
    query = storable(q.strip()) or ""
    with workspace.database.read() as connection:
        site = _site(connection, name)
        return render(
            request,
            "phrases/site.html",
            site=site,
            totals=totals(connection, site),
            query=query,
            entries=commonest_entries(connection, site, query, _LISTED),
            urls=pages_with(connection, site, query, _LISTED) if query else [],
            listed=_LISTED,
            script=request.url_for("script", name=name),
        )


@public_router.api_route(f"/phrases/{{name}}/{SCRIPT_NAME}", methods=["GET", "HEAD"])
def script(request: Request, workspace: WorkspaceParam, name: str) -> Response:
    with workspace.database.read() as connection:
        site = _site(connection, name)
    return _shared(request, site, marker_script(site.url, site.page_origins), "text/javascript")


@public_router.api_route("/phrases/{name}/pages/{wanted}.json", methods=["GET", "HEAD"])
def index_by_id(request: Request, workspace: WorkspaceParam, name: str, wanted: str) -> Response:
    with workspace.database.read() as connection:
        return _index(request, connection, _site(connection, name), wanted)


@public_router.api_route("/phrases/{name}/index.json", methods=["GET", "HEAD"])
def index_by_url(request: Request, workspace: WorkspaceParam, name: str, url: str) -> Response:
    with workspace.database.read() as connection:
        site = _site(connection, name)
        page = canonical_url(url, site.url)
        return _index(request, connection, site, page_id(page, site.url) if page else "")


def _site(connection: Connection, name: str) -> Site:
    if site := find_site(connection, storable(name) or ""):
        return site
    raise HTTPException(404, f"There is no site {name!r}.")


def _index(request: Request, connection: Connection, site: Site, wanted: str) -> Response:
    found = dict(page_indexes(connection, site, wanted)) if re.fullmatch(PAGE_ID, wanted) else {}
    # The script must be allowed to read this answer too, to go on to its next guess.
    body = found.get(wanted, b'{"error":"This page is not in the index."}')
    return _shared(request, site, body, "application/json", 200 if found else 404)


def _shared(request: Request, site: Site, body: bytes, kind: str, status: int = 200) -> Response:
    """Make an answer that caches may keep, and that the site's own pages may read."""
    etag = f'"{xxhash.xxh3_64_hexdigest(body)}"'
    headers = {
        "Cache-Control": f"public, max-age={MAX_AGE_SECONDS}",
        "ETag": etag,
        "Vary": "Origin",
    }
    if (origin := request.headers.get("origin", "")) in site.origins:
        headers["Access-Control-Allow-Origin"] = origin
    if status == 200 and etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, status, headers, kind)
