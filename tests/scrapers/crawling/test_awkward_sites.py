import gzip
import itertools
import json
import threading
import time
from datetime import date, timedelta

import pytest

from nextpoll.crawling.traps import BARREN_PAGES
from nextpoll.errors import NextpollError
from scrapers.crawling import hosts
from tests.support.crawls import by_url, exported, sample
from tests.support.http import Response
from tests.support.sites import HTML, NOT_FOUND, html, redirect, serve_case, serve_pages


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", (0, 0))


def targets(site):
    return [request.target for request in site.requests]


@pytest.mark.postgres
def test_the_metadata_case(workspace):
    with serve_case("meta-case-nul-charset") as (site, expected):
        sample(workspace, site.url)

    descriptions = by_url(workspace, "pages", "description", under=site.url)
    assert sorted(descriptions) == sorted(expected["pages"])
    assert {path: text for path, text in descriptions.items() if text} == expected["descriptions"]
    metadata = json.loads(by_url(workspace, "pages", "metadata", under=site.url)["/nul.html"])
    assert metadata["description"] == ["Annual report"]
    assert metadata["header:content-type"] == ["text/html"]


def test_a_site_of_traps_ends_with_its_real_pages_and_a_reason_for_the_rest(workspace):
    (workspace.home / "nextpoll.toml").write_text("[crawling]\nmax_page_megabytes = 1\n")
    sessions, orders = itertools.count(10**20), itertools.count()

    def endless(request):
        path = request.path
        if path == "/calendar":
            day = date.fromisoformat(request.query["day"])
            days = (f"?day={day + timedelta(step)}" for step in (-1, 1, 30))
            return html(f"Events on {day:%A, %d %B %Y}", *days, body="Nothing planned.")
        if path.startswith("/deeper/"):
            return html(f"Folder {path}", "a/", "b/", "c/")
        if path == "/shop":
            return html("Shop", f"/shop?PHPSESSID={next(sessions)}&utm_source=x", "/shop?item=7")
        if path == "/sorted":
            return html("List", body="".join(f"<a href=?t={next(orders)}>Sort</a>" for _ in "ab"))
        if path.startswith("/chain/"):
            return redirect(f"/chain/{int(path[7:]) + 1}")
        return NOT_FOUND

    pages = {
        "/huge": "<p>" + "x" * 2**21,
        "/bomb": Response(
            gzip.compress(bytes(2**25)), headers={**HTML, "Content-Encoding": "gzip"}
        ),
        "/nested": "<div>" * 100_000,
        "/video": Response(bytes(2**21), headers={"Content-Type": "video/mp4"}),
        "/dropped": None,
        "/loop": redirect("/loop2"),
        "/self": redirect("/self"),
        "/nowhere": redirect("http://[broken"),
        "/last": html("Last", "/real"),
    }
    starts = ("/calendar?day=2024-01-01", "/deeper/", "/shop", "/sorted", "/chain/0", "/a.zip")
    pages |= {
        "/": html("Home", *pages, *starts),
        "/real": html("Real"),
        "/loop2": redirect("/loop"),
    }
    with serve_pages(pages, otherwise=endless) as site:
        result = sample(workspace, site.url, max_depth=1000)

    assert result["ending"] == "exhausted"
    urls = {row["url"].removeprefix(site.url): row for row in exported(workspace, "urls")}
    assert all(row["reason"] for row in urls.values() if row["state"] != "fetched")
    expected = {
        **dict.fromkeys(("/huge", "/bomb", "/nested"), "too_large"),
        "/dropped": "network",
        **dict.fromkeys(("/self", "/chain/11"), "too_many_redirects"),
        "/a.zip": "not_html",
    }
    assert {path: urls[path]["reason"] for path in expected} == expected
    assert urls["/loop2"]["detail"] == "it redirects in a loop"
    outcomes = {"/real": "ok", "/video": "not_html", "/nowhere": "error", "/loop": "redirect"}
    assert {path: urls[path]["outcome"] for path in outcomes} == outcomes
    assert sorted(path for path in urls if path.startswith("/shop")) == ["/shop", "/shop?item=7"]
    for trap in ("/calendar", "/sorted", "/deeper"):
        assert sum(target.startswith(trap) for target in targets(site)) < 3 * BARREN_PAGES
        assert any(path.startswith(trap) and urls[path]["reason"] == "trap" for path in urls)


def test_a_slow_reply_is_given_up_and_the_crawl_goes_on(workspace):
    (workspace.home / "nextpoll.toml").write_text("[fetching]\ntimeout_seconds = 4\n")
    over = threading.Event()
    pages = {"/": html("Home", "/slow", "/a"), "/a": html("A", "/b"), "/b": html("B")}
    with serve_pages(pages) as site:
        pages["/slow"] = lambda _: over.wait(120) and None
        result = sample(workspace, site.url)
        over.set()

    assert (result["outcomes"], result["not_fetched"]) == ({"ok": 3}, {"timeout": 1})


def test_a_session_id_of_unknown_name_gives_each_page_once(workspace):
    tokens = itertools.count(10**9)

    def page(request):
        links = (f'<a href="/{to}?visitor=x{next(tokens)}">{to}</a>' for to in "abc")
        return html(request.path, body="".join(links)) if len(request.path) < 3 else NOT_FOUND

    with serve_pages({}, otherwise=page) as site:
        sample(workspace, site.url, max_depth=1000)

    assert sorted(by_url(workspace, "pages", "title").values()) == ["/", "/a", "/b", "/c"]
    assert len(site.requests) < 50


def test_an_archive_by_date_and_pages_by_query_are_no_trap(workspace):
    letters = ["".join(pair) for pair in itertools.product("bcdfghkl", repeat=2)]
    pages = {f"/{2000 + n}/01/": html(f"About {word}") for n, word in enumerate(letters)}
    pages |= {f"/?p={n}": html(f"Post {n}") for n in range(64)}
    pages["/"] = html("Home", *pages)
    with serve_pages(pages) as site:
        sample(workspace, site.url)

    assert set(by_url(workspace, "pages", "title", under=site.url)) == set(pages)


def test_robots_txt_meta_tags_and_headers_are_obeyed(workspace):
    pages = {
        "/private/a": html("Private"),
        "/private/open": html("Open"),
        "/moved": redirect("/private/b"),
        "/nofollow": html("No follow", "/x", head='<META NAME="ROBOTS" CONTENT="NOFOLLOW">'),
        "/noindex": html("No index", "/behind", head='<meta name="robots" content="noindex">'),
        "/header": Response(html("Header", "/y"), headers={**HTML, "X-Robots-Tag": "none"}),
    }
    pages["/"] = html("Home", *pages, body='<a rel="ugc nofollow" href="/z">Spam</a>')
    pages |= {
        "/behind": html("Behind"),
        "/robots.txt": redirect("/rules"),
        "/rules": "User-agent: *\nDisallow: /private/\nAllow: /private/open",
    }
    with serve_pages(pages) as site:
        sample(workspace, site.url)

    kept = {"/", "/private/open", "/nofollow", "/behind"}
    assert set(by_url(workspace, "pages", "title", under=site.url)) == kept
    reasons = by_url(workspace, "urls", "reason", under=site.url)
    refused = {path: reason for path, reason in reasons.items() if reason}
    assert refused == {
        **dict.fromkeys(("/private/a", "/private/b"), "robots"),
        **dict.fromkeys(("/x", "/y", "/z"), "nofollow"),
    }
    assert refused.keys().isdisjoint(targets(site))


@pytest.mark.parametrize(
    ("robots", "problem"),
    [
        (Response(status=503), "robots.txt answers 503"),
        ("User-agent: nextpoll\nDisallow: /", "robots.txt disallows it"),
        ("User-agent: *\nCrawl-delay: 3600", "robots.txt asks for 3600 s"),
    ],
)
def test_a_host_that_refuses_is_left_alone_and_the_user_told(workspace, robots, problem):
    with (
        serve_pages({"/robots.txt": robots, "/": html("Home")}) as site,
        pytest.raises(NextpollError, match=problem),
    ):
        sample(workspace, site.url)

    assert set(targets(site)) == {"/robots.txt"}


def test_crawl_delay_and_retry_after_are_waited_for_even_with_no_delay_of_ours(workspace):
    times = []

    def page(request):
        times.append(time.time())
        if len(times) == 4:
            return Response(status=429, headers={"Retry-After": 1})
        return html(request.path, "/a", "/b", "/c")

    with serve_pages({"/robots.txt": "User-agent: *\nCrawl-delay: 0.2"}, otherwise=page) as site:
        started = time.time()
        sample(workspace, site.url)

    # Lower bounds only, which no load on the machine can break.
    assert all(at - started >= 0.2 * turn for turn, at in enumerate(times, 1))
    assert times[4] - times[3] >= 1
    assert set(by_url(workspace, "pages", "status").values()) == {200}


def test_a_host_that_goes_down_is_given_up_and_one_with_broken_pages_is_not(workspace):
    paths = [f"/{n}" for n in range(60)]

    def go_down(_):
        down["/robots.txt"] = None
        return html("Home", *paths)

    down = {"/": go_down, "/robots.txt": ""}
    with (
        serve_pages(down, otherwise=None) as dying,
        serve_pages({"/": html("Home", *paths), "/robots.txt": ""}, otherwise=None) as broken,
        serve_pages({"/": html("Alive")}) as alive,
    ):
        given_up = sample(workspace, dying.url, alive.url, name="dying")["not_fetched"]
        tried = sample(workspace, broken.url, name="broken")["not_fetched"]

    assert given_up["host_failing"] > 20
    assert tried == {"network": 60}


def test_links_and_redirects_reach_a_private_host_only_if_it_is_allowed(workspace):
    with serve_pages({"/": html("Inside"), "/a": html("A")}, "127.0.0.2") as inside:
        pages = {"/": html("Home", inside.url, "/out"), "/out": redirect(f"{inside.url}/a")}
        with serve_pages(pages) as site:
            assert sample(workspace, site.url, name="host")["not_fetched"] == {"out_of_scope": 2}
            refused = sample(workspace, site.url, scope="any")
            assert refused["not_fetched"] == {"private_address": 2}
            with pytest.raises(NextpollError, match=r"--allow-private 127\.0\.0\.2"):
                sample(workspace, f"{site.url}/out", name="seed")
            assert not inside.requests

            allowed = sample(workspace, site.url, scope="any", allow_private=["127.0.0.2"])

    assert allowed["outcomes"] == {"ok": 3, "redirect": 1}


def test_a_nofollow_link_is_no_short_cut(workspace):
    pages = {
        "/": html("Home", "/a", body='<a rel="nofollow" href="/c">C</a>'),
        "/a": html("A", "/b"),
        "/b": html("B", "/c"),
        "/c": html("C"),
    }
    with serve_pages(pages) as site:
        sample(workspace, site.url)

    assert list(by_url(workspace, "pages", "depth").values()) == [0, 1, 2, 3]


def test_a_redirect_adds_no_depth_and_links_lead_past_it(workspace):
    pages = {
        "/start": redirect("/docs/"),
        "/docs/": html("Docs", "old", "other", "session", "/latin"),
        "/docs/old": redirect("new/", 302),
        "/docs/other": html("Other", "new/", "old"),
        "/docs/new/": html("New", "leaf"),
        "/docs/new/leaf": html("Leaf"),
        "/docs/session": redirect("session;jsessionid=A1"),
        "/docs/session;jsessionid=A1": html("Session"),
        "/latin": redirect("/caf\xe9"),
        "/caf%E9": html("Café"),
    }
    with serve_pages(pages) as site:
        sample(workspace, f"{site.url}/start")

    assert by_url(workspace, "pages", "depth", under=site.url) == {
        "/docs/": 0,
        **dict.fromkeys(("/docs/other", "/docs/new/", "/docs/session", "/caf%E9"), 1),
        "/docs/new/leaf": 2,
    }
    from_other = [
        row for row in exported(workspace, "links") if row["source_url"].endswith("other")
    ]
    assert [row["target_url"] for row in from_other] == [f"{site.url}/docs/new/"]


@pytest.mark.parametrize(
    "error_page",
    [
        html("Page not found | Museum", "/"),
        html("Hups", body="Tätä sivua ei ole."),
        lambda request: html("Museum", body=f"We looked, but {request.path} does not exist."),
    ],
)
def test_error_pages_that_answer_200_are_no_pages(workspace, error_page):
    pages = {
        "/": html("Home", "/gone", "/404-explained"),
        "/404-explained": html("What 404 Not Found means", "/gone-too"),
    }
    with serve_pages(pages, otherwise=error_page) as site:
        result = sample(workspace, site.url)

    assert set(by_url(workspace, "pages", "title", under=site.url)) == set(pages)
    assert result["outcomes"] == {"ok": 2, "soft_404": 2}


def test_a_mirror_is_not_crawled_to_its_end_and_the_home_page_is_no_error(workspace):
    real = {f"/{n}": html(f"Page {n}", f"{n + 1}") for n in range(8)}
    pages = real | {f"/mirror{path}": page for path, page in real.items()}
    pages |= {"/": html("Home", "/0", "/hub"), "/hub": html("Hub", "/mirror/0")}
    with serve_pages(pages, otherwise=pages["/"]) as site:
        sample(workspace, site.url)

    assert set(by_url(workspace, "pages", "title", under=site.url)) == {"/", "/hub", *real}
    assert [path for path in targets(site) if "mirror" in path] == ["/mirror/0", "/mirror/1"]
