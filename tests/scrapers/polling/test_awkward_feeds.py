"""Feeds that move, hide or are stood in for, through ``add`` and the real poller."""

from contextlib import ExitStack

import pytest

from nextpoll.times import HOUR
from tests.scrapers.feeds.test_adding import add
from tests.support.blogs import Blog
from tests.support.cases import as_in, cases, expected_of, routed
from tests.support.collection import column, rows
from tests.support.http import Response, Server
from tests.support.polling import poll, schedule_of
from tests.support.sites import HTML, redirect, serve_pages


def feed(*times, head=""):
    document = Blog(list(times)).document(list(range(len(times))))
    return document.replace("<channel>", f"<channel>{head}")


def names_new(url):
    return f"<new-feed-url xmlns='http://www.itunes.com/dtds/podcast-1.0.dtd'>{url}</new-feed-url>"


def poll_again(workspace, clock):
    clock.now += HOUR
    return poll(workspace, clock, everything=True)


def test_every_case_is_stored_rightly(workspace, clock):
    clock.now, number = 1_750_000_000, 1

    def serve(case):
        documents = sorted(case.glob("feed*.xml"))

        def respond(request):
            if "server" not in expected_of(case):
                return Response(documents[min(number, len(documents)) - 1].read_bytes())
            return routed(case, request, server.url, number) or Response(status=404)

        server = stack.enter_context(Server(respond))
        return server.url

    with ExitStack() as stack:
        served = {case: serve(case) for case in cases("feeds")}
        starts = (expected_of(case).get("server", {}).get("start", "/") for case in served)
        assert add(workspace, *map(str.__add__, served.values(), starts))["problems"] == []
        for number in (1, 2, 3):  # noqa: B007
            assert poll_again(workspace, clock)["failed"] == 0

    for case, url in served.items():
        query = "SELECT posts.title, published_at FROM posts JOIN feeds ON feeds.key = feed_key"
        found = rows(workspace, f"{query} WHERE feed_id LIKE '{url}/%'")
        posts = [{"title": title, "published_at": at} for title, at in found]
        expected = [{k: v for k, v in p.items() if k != "url"} for p in expected_of(case)["posts"]]
        assert as_in(expected, posts) == as_in(expected, expected), case.name
    assert rows(workspace, "SELECT * FROM gaps") == []


def test_a_redirect_to_the_home_page_is_a_failure_and_no_move(workspace, clock):
    def home(request):
        is_conditional = "If-None-Match" in request.headers
        return Response(status=304) if is_conditional else Response("<html>Home", 200, HTML)

    pages = {"/feed": feed(10**9), "/": home}
    with serve_pages(pages) as server:
        add(workspace, f"{server.url}/feed")
        poll_again(workspace, clock)
        pages["/feed"] = redirect("/")
        failed = poll_again(workspace, clock)["failed"]
        pages["/feed"] = feed(10**9, 10**9 + 1)
        poll_again(workspace, clock)

    assert failed == 1
    assert column(workspace, "SELECT source FROM feeds") == [f"{server.url}/feed"]
    assert column(workspace, "SELECT count(*) FROM posts") == [2]


FORWARDERS = {
    "meta refresh": "<html><META HTTP-EQUIV=Refresh CONTENT='5;URL=new'>",
    "Refresh header": Response("<html>Moved", 200, {**HTML, "Refresh": "0; url=/new"}),
    "newLocation": "<redirect><newLocation>/new</newLocation></redirect>",
    "podcast": feed(10**9, head=names_new("/new")),
}


@pytest.mark.parametrize("forwarder", FORWARDERS.values(), ids=FORWARDERS)
def test_a_feed_moves_only_once_a_feed_is_read_at_its_new_address(workspace, clock, forwarder):
    def uncached(_):
        return Response(forwarder) if isinstance(forwarder, str) else forwarder

    pages = {"/old": feed(10**9), "/new": "<html>Not yet"}
    with serve_pages(pages) as server:
        add(workspace, f"{server.url}/old")
        pages["/old"] = uncached
        poll_again(workspace, clock)
        sources = column(workspace, "SELECT source FROM feeds")
        pages["/new"] = feed(10**9, 10**9 + 1, head=names_new("/new"))
        poll_again(workspace, clock)
        sources += column(workspace, "SELECT source FROM feeds")
        del server.requests[:]
        poll_again(workspace, clock)

    assert sources == [f"{server.url}/old", f"{server.url}/new"]
    assert [request.path for request in server.requests] == ["/new"]
    assert column(workspace, "SELECT count(*) FROM posts") == [2]


def test_two_feeds_that_name_each_other_stay_where_they_are(workspace, clock):
    pages = {"/a": feed(10**9, head=names_new("/b")), "/b": feed(10**9, head=names_new("/a"))}
    with serve_pages(pages) as server:
        add(workspace, f"{server.url}/a")
        poll_again(workspace, clock)

    ((source, notes),) = rows(workspace, "SELECT source, notes FROM feeds")
    assert source == f"{server.url}/a"
    assert f"{server.url}/b as its new address" in notes


def test_a_cookie_lasts_one_chain_of_redirects_and_goes_only_to_its_host(workspace, clock):
    with serve_pages({"/gate": None}, host="127.0.0.2") as other:
        gate = Response("", 301, {"Location": f"{other.url}/gate", "Set-Cookie": "seen=1"})
        pages = {"/feed": lambda r: feed(10**9) if r.headers["Cookie"] == "seen=1" else gate}
        with serve_pages(pages) as server:
            other.respond = lambda _: redirect(f"{server.url}/feed", 302)
            add(workspace, f"{server.url}/feed", allow_private=["127.0.0.2"])
            poll_again(workspace, clock)

    assert [request.headers["Cookie"] for request in server.requests] == [None, "seen=1"] * 2
    assert [request.headers["Cookie"] for request in other.requests] == [None] * 2
    assert column(workspace, "SELECT source FROM feeds") == [f"{server.url}/feed"]


def test_a_bot_check_is_named_as_the_cause_and_notes_reach_the_status(workspace, clock, cli):
    item = "<item><title>A & B</title><pubDate>2 Jul 2024 10:00 XYZT</pubDate></item>"
    pages = {"/feed": f"<rss><channel>{item}</channel></rss>"}
    with serve_pages(pages) as server:
        add(workspace, f"{server.url}/feed")
        poll_again(workspace, clock)
        pages["/feed"] = "<html><title>Just a moment...</title>"
        poll_again(workspace, clock)
        of_feed, of_all = cli("status", f"{server.url}/feed").out, cli("status").out
        assert schedule_of(workspace, "/feed").error.endswith("feed but a bot check")
        pages["/feed"] = feed(10**9)
        poll_again(workspace, clock)

    for remark in ("The zone XYZT is unknown", "XML is broken", "no id of its own"):
        assert remark in of_feed and remark in of_all
    assert "XYZT" not in cli("status", f"{server.url}/feed").out
