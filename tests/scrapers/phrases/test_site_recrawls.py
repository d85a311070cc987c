import time

import pytest

from nextpoll.errors import NextpollError
from nextpoll.phrases.glossary import GlossaryEntry
from nextpoll.times import DAY, HOUR
from tests.support.crawls import exported
from tests.support.http import Response
from tests.support.phrases import index, reindex, urlset
from tests.support.sites import HTML, html, redirect, serve_pages, with_validator
from warehouse.crawling import frontier
from warehouse.phrases.index import update_index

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

    monkeypatch.setattr(frontier, "_VALUES_PER_QUERY", 1)
    with pytest.raises(KeyboardInterrupt):
        reindex(workspace, [GlossaryEntry("cake", "Food.")], progress=interrupt)
    assert phrases(workspace) == [("", "cake"), ("a", "tea")]

    assert update_index(workspace.database, "default", print).matched == 1
    assert phrases(workspace) == [("", "cake"), ("a", "cake")]
