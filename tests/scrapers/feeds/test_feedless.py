"""Sites without a feed, which are watched by a sitemap or by the links of a page."""

import gzip
import time

import pytest

from nextpoll.feeds.listings import likeliest_sitemaps, listed_on_page
from nextpoll.webpages.sitemaps import Listing
from scrapers.feeds.sources import AddArguments, Source
from scrapers.feeds.spider import AddSpider
from tests.support.collection import column, rows
from tests.support.http import Response, Server
from tests.support.newsroom import HTML, Paper, page
from tests.support.platforms import Clock
from tests.support.polling import poll
from tests.support.spiders import run_here


@pytest.fixture
def site():
    """A paper without a feed. ``pages`` replace what it would answer, by path."""

    def respond(request):
        answer = server.pages.get(request.path) or server.paper.respond(request)
        return Response(answer) if isinstance(answer, str | bytes) else answer

    with Server(respond) as server:
        server.paper, server.pages = Paper(server.url).publish(3), {"/feed": Response(status=404)}
        yield server


def add(workspace, url, **options):
    arguments = AddArguments(dataset="default", sources=[Source(text=url)], delay=0, **options)
    return " ".join(run_here(workspace, AddSpider, arguments)["problems"])


def news(workspace):
    poll(workspace, Clock(time.time()), everything=True)
    return [url.rpartition("-")[2] for url in column(workspace, "SELECT url FROM posts ORDER BY 1")]


def urlset(*urls, kind="url"):
    root = "urlset" if kind == "url" else "sitemapindex"
    return f"<{root}>{''.join(f'<{kind}><loc>{url}</loc></{kind}>' for url in urls)}</{root}>"


@pytest.mark.parametrize(
    ("path", "options", "title"),
    [
        ("/news.xml", {}, "Harbour story 3 breaks"),
        ("/plain.xml", {}, None),
        ("/", {}, "Harbour story 3 breaks"),
        ("/", {"selector": "h2.story"}, "Harbour story 3 breaks"),
    ],
)
def test_only_what_comes_after_the_first_look_is_news(workspace, site, path, options, title):
    assert not add(workspace, site.url + path, **options)
    site.paper.publish()
    assert not add(workspace, site.url + path, **options)

    assert news(workspace) == news(workspace) == ["3"]
    assert column(workspace, "SELECT title FROM posts") == [title]
    assert column(workspace, "SELECT policy FROM schedules") == ["forecast"]
    assert rows(workspace, "SELECT * FROM gaps") == []


@pytest.mark.postgres
def test_a_sites_news_sitemap_comes_first_and_its_headlines_have_versions(workspace, site):
    site.pages["/robots.txt"] = "Sitemap: /plain.xml\nSitemap: /news.xml"
    assert not add(workspace, site.url)
    story = site.paper.publish().stories[0]
    news(workspace)
    story.title = "Corrected"
    news(workspace)

    assert rows(workspace, "SELECT source, reading FROM feeds") == [
        (f"{site.url}/news.xml", "sitemap")
    ]
    assert rows(workspace, "SELECT published_at, language FROM posts") == [(story.at, "en")]
    assert len(column(workspace, "SELECT title FROM post_versions")) == 2


def test_an_index_is_followed_into_the_sitemaps_that_it_gains(workspace, site):
    def list_posts(*numbers):
        names = ["tags-1", *(f"posts-{n}" for n in numbers)]
        site.pages["/sitemap.xml"] = urlset(*(f"{site.url}/{n}.xml" for n in names), kind="sitemap")

    site.pages |= {f"/posts-{n}.xml": urlset(f"{site.url}/a-{n}") for n in range(1, 8)}
    list_posts(1, 2, 3, 4, 5)
    assert not add(workspace, site.url)
    site.pages["/posts-5.xml"] = urlset(
        *(site.url + path for path in ("/a-5", "/a-8", "/tags/x-9"))
    )
    list_posts(1, 2, 3, 4, 5, 6)
    assert news(workspace) == ["6", "8"]

    list_posts(2, 3)  # They were there at the first look, though they were not read then.
    assert news(workspace) == ["6", "8"]
    assert "/tags-1.xml" not in {request.path for request in site.requests}


def test_the_last_modified_sitemaps_of_each_series_are_read():
    times = {"post-1": 5, "post-2": 9, "post-3": 1, "post-4": 8, "page": 7, "author": 9, "news": 2}
    index = [Listing(f"http://a/{name}.xml", True, at) for name, at in times.items()]

    chosen = [each.url[9:-4] for each in likeliest_sitemaps(index)]

    assert chosen == ["news", "post-2", "post-4", "page"]


def test_which_links_are_articles():
    main = """<a href="/a?utm_source=x"><img alt=""></a><h2><a href="/a?utm_source=x">A</a></h2>
        <a href="/a#comments">Read all the comments</a><a href="b/"><h3>B</h3><p>A teaser</p></a>
        <a href="/tag/x/">X</a><a href="/page/2/">Older</a><a href="/2026/12/">December</a>
        <p class=other><a href="https://other.example/c">C</a></p>
        <a href=/ad rel=sponsored>Ad</a>"""

    def titles(selector):
        body = page("News", main, "<base href='/n/'>").encode()
        listed = listed_on_page("https://www.a.example/", body, {}, selector)
        return {
            post.url.removeprefix("https://www.a.example"): post.title for post in listed.entries
        }

    assert titles(None) == {"/a": "A", "/n/b/": "B"}
    assert titles("h3, .other") == {"/n/b/": "B", "https://other.example/c": "C"}


def million():
    return gzip.compress(b"".join(b"http://a/%d\n" % n for n in range(1_000_000)), 1)


@pytest.mark.parametrize(
    ("path", "options", "answer", "words"),
    [
        ("/", {}, lambda: b" " * 50_000_000, "larger than the limit of 32 MB"),
        ("/", {}, lambda: Response(b"<p>" * 4_000_000, headers=HTML), "the limit of 10 MB"),
        ("/plain.xml", {}, million, "more than the limit of 100,000 addresses"),
        ("/", {"selector": "h2.story"}, lambda: page("New look", ""), "'h2.story' matches no link"),
        ("/", {}, lambda: "<html><title>Just a moment...</title></html>", "a bot check"),
    ],
)
def test_a_source_past_a_limit_fails_with_the_reason_and_loses_nothing(
    workspace, site, path, options, answer, words
):
    add(workspace, site.url + path, **options)
    site.paper.publish()
    news(workspace)
    site.pages[path] = answer()

    assert news(workspace) == ["3"]
    assert words in column(workspace, "SELECT error FROM schedules")[0]

    del site.pages[path]
    site.paper.publish()
    assert news(workspace) == ["3", "4"]
    assert rows(workspace, "SELECT * FROM post_changes") == []


def test_what_cannot_be_watched_is_refused_when_it_is_added(workspace, site, cli):
    assert "'.none' matches no link" in add(workspace, site.url, selector=".none")
    assert "is not a CSS selector" in cli("add", site.url, "--selector", "h2[", status=1).err
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    assert "robots.txt does not allow" in add(workspace, site.url)
    assert rows(workspace, "SELECT * FROM feeds") == []
