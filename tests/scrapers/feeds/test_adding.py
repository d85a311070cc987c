import pytest

from nextpoll.errors import NextpollError
from scrapers.feeds.sources import AddArguments, address_of, read_sources
from scrapers.feeds.spider import AddSpider
from tests.support.blogs import Blog, Blogs
from tests.support.collection import collect, column, rows
from tests.support.http import Response, Server
from tests.support.platforms import DOUBLES, Clock, account
from tests.support.spiders import run_here
from warehouse.feeds.web import watch_urls

FEED = Response(Blog([]).document([]))


def add(workspace, *named, messages=None, **options):
    sources = read_sources(map(str, named), workspace.home, print)
    arguments = AddArguments(dataset="default", sources=sources, delay=0, **options)
    return run_here(workspace, AddSpider, arguments, messages)


def site(pages, host="127.0.0.1"):
    return Server(lambda request: pages.get(request.path, Response(status=404)), host)


def advertising(*urls):
    links = (f'<link rel="Alternate" type="application/rss+xml" href="{url}">' for url in urls)
    return Response(f"<!doctype html><head>{''.join(links)}</head>")


def feed_ids(workspace):
    return column(workspace, "SELECT feed_id FROM feeds ORDER BY key")


def test_a_sites_feed_is_found(workspace):
    pages = {
        "/a/": advertising("comments.rss", "stale.rss", "posts.rss"),
        "/b/": Response('<html><a href="/syndicate/rss.xml">Subscribe</a>'),
        "/c/": Response("<html>Nothing"),
        "/@d": advertising("/@d.rss"),
        "/e/": Response("<html>Nothing"),
    }
    feeds = ["/a/posts.rss", "/syndicate/rss.xml", "/c/index.xml", "/@d.rss"]
    with site(pages | dict.fromkeys([*feeds, "/a/comments.rss"], FEED)) as server:
        result = add(workspace, *(server.url + path for path in pages))

    assert feed_ids(workspace) == [server.url + path for path in feeds]
    [problem] = result["problems"]
    assert f"{server.url}/e/" in problem
    assert "no feed was found" in problem
    assert rows(workspace, "SELECT * FROM posts") == []


def test_a_feed_on_another_private_host_needs_allowing_once(workspace):
    with (
        Blogs({"feed": Blog([10**9])}, host="127.0.0.2") as inner,
        site({"/": advertising(inner.address("feed"))}) as outer,
    ):
        assert "--allow-private 127.0.0.2" in add(workspace, outer.url)["problems"][0]
        assert inner.requests == []
        assert add(workspace, outer.url, allow_private=["127.0.0.2/32"])["added"] == 1
        collect(workspace, Clock())

    assert column(workspace, "SELECT post_id FROM posts") == ["0"]


@pytest.mark.postgres
def test_lists_and_opml_add_what_they_can_and_each_feed_once(workspace):
    messages = []
    pages = {"/one": FEED, "/two": FEED, "/busy": Response(status=503)}
    with site(pages) as server, DOUBLES["mastodon"]([account(7)]) as mastodon:
        url = server.url
        lines = [
            "# Mine",
            f"{url}/one",
            "",
            f" {url[7:]}/two ",
            f"{url}/busy",
            f"{url}/dead",
            "???",
        ]
        lines.append(f"{mastodon.url}/@user7")
        (workspace.home / "list").write_text("\r\n".join(lines), "utf-16")
        outlines = "".join(f'<outline text="É" xmlUrl="{url}/{name}"/>' for name in ("one", "new"))
        (workspace.home / "reader.opml").write_text(f"<opml><body>{outlines}</body></opml>")
        result = add(workspace, "list", "reader.opml", messages=messages)
        again = add(workspace, "reader.opml", f"{url}/two#top")

    web = {f"{url}/{name}" for name in ("one", "two", "busy", "new")}
    assert set(feed_ids(workspace)) == {*web, f"mastodon:{mastodon.host}/7"}
    assert (result["added"], result["skipped"], result["problems"]) == (5, 2, [])
    assert (again["added"], again["accepted"]) == (0, 3)
    assert any(message.startswith("list, line 6: skipped") for message in messages)
    assert "/new" not in [request.path for request in server.requests]


def test_addresses_that_lead_to_one_feed_add_it_once(workspace):
    moved = Response(status=301, headers={"Location": "/feed"})
    with site({"/feed": FEED, "/old": moved, "/older": moved}) as server:
        add(workspace, f"{server.url}/old", f"{server.url}/older")
        add(workspace, f"{server.url}/feed")

    watched = rows(workspace, "SELECT feed_id, source FROM feeds")
    assert watched == [(f"{server.url}/old", f"{server.url}/feed")]


def test_addresses_as_people_copy_them(tmp_path):
    copied = ["example.org/feed", "feed://example.org/a b", "<feed:https://example.org/#x>"]
    meant = ["https://example.org/feed", "http://example.org/a%20b", "https://example.org/"]
    assert list(map(address_of, copied)) == meant
    for wrong in ("ftp://example.org/", "http://", "http://a:b@example.org/", "http://h:port/", ""):
        with pytest.raises(NextpollError):
            address_of(wrong)
    with pytest.raises(NextpollError, match=r"Cannot read .*missing\.opml"):
        read_sources(["missing.opml"], tmp_path, print)


def test_histories_are_paged_and_comments_threaded(workspace):
    def atom(entries, older=""):
        link = f'<link rel="prev-archive" href="{older}"/>' if older else ""
        namespaces = (
            'xmlns="http://www.w3.org/2005/Atom" xmlns:t="http://purl.org/syndication/thread/1.0"'
        )
        body = "".join(f"<entry><id>{name}</id>{rest}</entry>" for name, rest in entries)
        return Response(f"<feed {namespaces}>{link}{body}</feed>")

    pages = {
        "/atom": atom([("a2", '<link rel="replies" href="/replies"/>')], older="/archive"),
        "/archive": atom([("a1", "")], older="/atom"),
        "/replies": atom(
            [("c1", '<t:in-reply-to ref="a2"/>'), ("c2", '<t:in-reply-to ref="c1"/>')]
        ),
        "/json": Response('{"items": [{"id": "j2"}], "next_url": "/older"}'),
        "/older": Response('{"items": [{"id": "j1"}]}'),
    }
    with site(pages) as server:
        add(workspace, f"{server.url}/atom", f"{server.url}/json")
        collect(workspace, Clock(), interactions=100)

    assert sorted(column(workspace, "SELECT post_id FROM posts")) == ["a1", "a2", "j1", "j2"]
    comments = rows(workspace, "SELECT comment_id, parent_id FROM comments ORDER BY 1")
    assert comments == [("c1", None), ("c2", "c1")]


def test_one_address_in_several_spellings_is_one_feed(workspace):
    spellings = ["https://example.org/feed?a=1&b=2", "HTTPS://Example.ORG:443/feed?b=2&a=1"]
    with workspace.database.write() as connection:
        counts = [watch_urls(connection, "default", {url: None}, 0) for url in spellings]
        counts.append(watch_urls(connection, "other", dict.fromkeys(spellings), 0))

    assert counts == [1, 0, 1]
