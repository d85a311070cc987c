"""A reply that is not the page never replaces or removes what is stored."""

import pytest

from nextpoll.errors import NextpollError
from tests.support.cases import cases, expected_of, routed
from tests.support.crawls import by_url, exported, sample
from tests.support.http import Response
from tests.support.phrases import index, urlset
from tests.support.sites import HTML, html, serve_folder, serve_pages

NOINDEX = "<meta name=robots content=noindex>"
IMPOSTORS = {
    "Cloudflare": Response("<title>Hm</title>", 403, {**HTML, "cf-mitigated": "challenge"}),
    "AWS": Response("", 202, {"x-amzn-waf-action": "challenge"}),
    "by its words": Response("<title>Just a moment...</title>Checking.", 200, HTML),
    "unknown, with noindex": Response(f"{NOINDEX}<p>Hetkinen, tarkistamme selaimesi", 200, HTML),
    "a ban": Response("<h1>Forbidden</h1>", 403, HTML),
    "parked": Response("<title>example.org is for sale</title><p>Make an offer", 200, HTML),
    "database": Response("<h1>Error establishing a database connection</h1>", 200, HTML),
    "nothing is found": Response("<title>Page not found</title>", 200, HTML),
}


def site():
    pages = {path: html(f"Tea {path}", "/") for path in ("/a", "/b")}
    return pages | {"/": html("Tea home", "/a", "/b"), "/sitemap.xml": urlset("/", "/a", "/b")}


def stored(workspace, server):
    return by_url(workspace, "pages", "title", under=server.url)


@pytest.mark.parametrize("discover", ["links", "auto"])
@pytest.mark.parametrize("reply", IMPOSTORS.values(), ids=IMPOSTORS)
def test_an_index_outlives_a_reply_that_is_not_the_page(workspace, reply, discover):
    with serve_pages(site()) as server:
        first = index(workspace, server.url, discover=discover)
        before, respond = stored(workspace, server), server.respond
        server.respond = lambda request: reply if "robots" not in request.path else respond(request)
        with pytest.raises(NextpollError, match=r"No page could be fetched.*answers"):
            index(workspace, server.url, discover=discover, fetch="all")

    assert first["paths"] == ["/", "/a", "/b"]
    assert stored(workspace, server) == before


def test_one_checked_page_stays_in_the_index_while_others_change(workspace):
    pages = site()
    with serve_pages(pages) as server:
        index(workspace, server.url)
        pages["/a"] = IMPOSTORS["Cloudflare"]
        pages["/b"] = html("Withdrawn", "/", head=NOINDEX)
        second = index(workspace, server.url, fetch="all")

    assert second["paths"] == ["/", "/a"]
    assert second["changes"] == {"unchanged": 1, "unavailable": 1, "changed": 1}


def test_pages_that_merely_speak_of_such_things_are_pages(workspace):
    pages = {"/": html("Home", "/short", "/long")}
    pages["/short"] = html("Access denied", "/", body="<p>How to mend a server error.")
    pages["/long"] = html("Are you a robot?", body="<p>" + "The anubis_challenge explained. " * 40)
    with serve_pages(pages) as server:
        sample(workspace, server.url)

    assert set(by_url(workspace, "pages", "outcome").values()) == {"ok"}
    assert len(stored(workspace, server)) == 3


@pytest.mark.parametrize("case", cases("sites", served=True), ids=lambda case: case.name)
def test_a_case_that_is_crawled_twice(workspace, case):
    expected = expected_of(case)
    with serve_folder(case / "www") as server:
        from_folder, poll = server.respond, 1
        server.respond = lambda asked: routed(case, asked, server.url, poll) or from_folder(asked)
        index(workspace, server.url, discover=expected["mode"])
        poll = 2
        with pytest.raises(NextpollError, match="answers with a bot check"):
            index(workspace, server.url, discover=expected["mode"], fetch="all")

    assert by_url(workspace, "pages", "outcome", under=server.url) == dict.fromkeys(
        expected["pages"], "ok"
    )
    seen = [row for row in exported(workspace, "page_changes") if row["pass_number"] == 2]
    assert {row["change"] for row in seen} == {expected["changes_in_pass_2"]}
