import time

import pytest

from nextpoll.errors import NextpollError
from nextpoll.phrases.glossary import GlossaryEntry
from nextpoll.times import DAY, HOUR
from scrapers.crawling import hosts
from scrapers.phrases.arguments import SiteOptions
from scrapers.phrases.sites import configure_site
from tests.support.crawls import exported
from tests.support.http import Response
from tests.support.phrases import index, reindex, urlset
from tests.support.sites import HTML, html, redirect, serve_pages, with_validator
from warehouse import database
from warehouse.phrases.index import update_index
from warehouse.phrases.sites import site_named

LASTMOD = "<lastmod>2020-01-01</lastmod>"


def without_validator(title):
    return Response(html(title), headers=HTML)


def asked(server):
    """The pages requested since the last call."""
    paths = sorted({each.path for each in server.requests if "." not in each.path})
    server.requests.clear()
    return paths


def phrases(workspace):
    return [(row["url"].split("/", 3)[3], row["phrase"]) for row in exported(workspace, "phrases")]


@pytest.mark.parametrize("discover", ["auto", "links"])
def test_unchanged_site_with_validators_sends_no_body(workspace, discover):
    statuses = []

    def page(request):
        response = with_validator(request, html(f"tea {request.path}", "/a", "/b"))
        statuses.append(response.status)
        return response

    pages = {**dict.fromkeys(["/", "/a", "/b"], page), "/sitemap.xml": urlset("/", "/a", "/b")}
    with serve_pages(pages) as server:
        first, second = (index(workspace, server.url, discover=discover) for _ in range(2))

    assert statuses == [200] * 3 + [304] * 3
    assert first["paths"] == second["paths"] == ["/", "/a", "/b"]
    assert len(phrases(workspace)) == 3


@pytest.mark.postgres
def test_lastmod_spares_pages_without_validators_until_it_moves(workspace):
    pages = {"/a": without_validator("a"), "/old": redirect("/new"), "/new": without_validator("b")}
    pages["/sitemap.xml"] = urlset("/a", "/old", hints=LASTMOD)
    with serve_pages(pages) as server:
        index(workspace, server.url)
        asked(server)
        assert index(workspace, server.url)["paths"] == ["/a", "/new"]
        assert asked(server) == ["/old"]

        pages["/sitemap.xml"] = urlset("/a", "/old", hints=LASTMOD.replace("2020", "2021"))
        pages["/a"] = Response("", 503)
        index(workspace, server.url)
        assert asked(server) == ["/a", "/new", "/old"]
        pages["/a"] = without_validator("tea")
        index(workspace, server.url)
        assert asked(server) == ["/a", "/old"]

    assert phrases(workspace) == [("a", "tea")]


def test_scheduled_runs_follow_the_cap_then_hints_then_observed_changes(workspace, monkeypatch):
    pages = {path: html(path) for path in ("/weekly", "/still", "/busy")}
    weekly = "<url><loc>/weekly</loc><changefreq>weekly</changefreq></url></urlset>"
    pages["/sitemap.xml"] = urlset("/still", "/busy").replace("</urlset>", weekly)
    start = time.time()
    with serve_pages(pages) as server:

        def asked_after(seconds):
            monkeypatch.setattr(time, "time", lambda: start + seconds)
            pages["/busy"] = html(f"news at {seconds}")
            assert len(index(workspace, server.url, fetch="due")["paths"]) == 3
            return asked(server)

        assert asked_after(0) == ["/busy", "/still", "/weekly"]
        assert asked_after(HOUR) == []
        assert asked_after(4 * DAY) == ["/busy", "/still"]
        assert asked_after(5 * DAY) == ["/busy"]
        assert asked_after(9 * DAY) == ["/busy", "/still", "/weekly"]


def test_pages_that_are_gone_leave_and_pages_that_fail_stay(workspace):
    paths = ["/deleted", "/failing", "/forbidden", "/kept", "/moved", "/unlisted"]
    pages = {path: html(f"tea {path}") for path in paths} | {"/sitemap.xml": urlset(*paths)}
    with serve_pages(pages) as server:
        assert index(workspace, server.url)["paths"] == paths
        pages |= {"/deleted": Response("", 410), "/failing": Response("", 500)}
        pages |= {"/moved": redirect("/kept"), "/sitemap.xml": urlset(*paths[:-1])}
        pages["/robots.txt"] = "User-agent: *\nDisallow: /forbidden"
        index(workspace, server.url)

    assert phrases(workspace) == [("failing", "tea"), ("kept", "tea")]


def test_outage_or_page_limit_empties_no_index(workspace):
    pages = {path: html(f"tea {path}") for path in ("/", "/a", "/b")}
    pages["/sitemap.xml"] = urlset(*pages)
    with serve_pages(pages) as server:
        index(workspace, server.url)
        assert index(workspace, server.url, max_pages=1)["paths"] == ["/", "/a", "/b"]
        pages["/sitemap.xml"] = Response("", 503)
        assert index(workspace, server.url)["paths"] == ["/", "/a", "/b"]
    with pytest.raises(NextpollError, match="could be fetched"):
        index(workspace, server.url)

    reindex(workspace, [GlossaryEntry("tea", "Another explanation.")])
    assert len(phrases(workspace)) == 3


@pytest.mark.postgres
def test_new_glossary_applies_page_by_page_and_resumes(workspace, monkeypatch):
    pages = {"/": html("tea and cake", "/a"), "/a": html("cake or tea")}
    with serve_pages(pages) as server:
        index(workspace, server.url)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(database, "_VALUES_PER_STATEMENT", 1)
    with pytest.raises(KeyboardInterrupt):
        reindex(workspace, [GlossaryEntry("cake", "Food.")], progress=interrupt)
    assert phrases(workspace) == [("", "cake"), ("a", "tea")]

    assert update_index(workspace.database, "default", print).matched == 1
    assert phrases(workspace) == [("", "cake"), ("a", "cake")]


@pytest.mark.parametrize("fetch", ["changed", "due"])
@pytest.mark.parametrize("down", [None, Response(status=503)])
def test_a_site_that_is_down_fails_the_run_and_keeps_its_index(workspace, monkeypatch, fetch, down):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    pages = {path: html(f"tea {path}") for path in ("/", "/a")} | {
        "/sitemap.xml": urlset("/", "/a")
    }
    with serve_pages(pages) as server:
        index(workspace, server.url)
        server.respond = lambda _: down
        with pytest.raises(NextpollError, match="No page could be fetched"):
            index(workspace, server.url, fetch=fetch)

    reindex(workspace, [GlossaryEntry("tea", "Another explanation.")])
    assert len(phrases(workspace)) == 2


def test_a_site_whose_sitemap_is_up_and_whose_pages_are_down_fails_the_run(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    pages = {"/a": html("tea"), "/sitemap.xml": urlset("/a")}
    with serve_pages(pages) as server:
        index(workspace, server.url)
        pages["/a"] = Response(status=503)
        with pytest.raises(NextpollError, match="/a: it answers 503"):
            index(workspace, server.url)


def test_a_mistyped_address_leaves_a_site_its_own(workspace):
    with serve_pages({"/docs/": html("tea")}) as server:
        index(workspace, f"{server.url}/docs/")
        with workspace.database.write() as connection:
            configure_site(connection, "default", SiteOptions(url=f"{server.url}/dosc/"))
        with pytest.raises(NextpollError, match="answers 404"):
            index(workspace, f"{server.url}/dosc/")

    with workspace.database.read() as connection:
        site = site_named(connection, "default")
    assert [site.url] == site.arguments["seeds"] == [f"{server.url}/docs/"]
    assert phrases(workspace) == [("docs/", "tea")]


def test_a_page_is_due_at_the_scheduled_run_that_ends_its_interval(workspace, monkeypatch):
    start = time.time()

    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)

    pages = {"/sitemap.xml": urlset("/a", hints="<changefreq>hourly</changefreq>")}
    pages["/a"] = lambda _: at(HOUR) or html("fetched an hour into the pass")
    with serve_pages(pages) as server:
        index(workspace, server.url)
        pages["/a"] = html("tea")
        for seconds in (6 * HOUR - 20, 30 * DAY, 13 * HOUR):  # Last, a fast clock is put right.
            at(seconds)
            asked(server)
            index(workspace, server.url, fetch="due")
            assert asked(server) == ["/a"]
