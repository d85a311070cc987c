"""What a crawl does when a site, the network or the warehouse fails."""

import asyncio
import contextlib
import itertools
import threading
import time

import pytest
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.holds import Hold
from scrapers.crawling import hosts, window
from scrapers.crawling.breadth_first import BreadthFirstSpider
from scrapers.crawling.random_walk import RandomWalkSpider
from scrapers.fetching.guard import server_of
from tests.support import free_port, wait_until
from tests.support.crawls import by_url, exported, sample
from tests.support.generated_web import LOOPBACK, GeneratedWeb
from tests.support.http import Response
from tests.support.phrases import index, urlset
from tests.support.sites import html, redirect, serve_pages
from tests.support.topics import magazine, run_round
from warehouse import servers
from warehouse.errors import UnavailableError, UnstorableError

PATHS = [f"/{number}" for number in range(20)]
SITE = {"/": html("Home", *PATHS), **{path: html(path, f"{path}/leaf") for path in PATHS}}
SITE |= {f"{path}/leaf": html(f"Below {path}") for path in PATHS}


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", (0, 0.02))


def is_whole(workspace, site):
    statuses = by_url(workspace, "pages", "status", under=site.url)
    return statuses == dict.fromkeys(SITE, 200)


def failing(site, answer, requests):
    """Give the requests with these numbers another answer."""
    numbers, healthy = itertools.count(), site.respond
    site.respond = lambda request: answer if next(numbers) in requests else healthy(request)
    return healthy


@pytest.mark.parametrize("strategy", ["bfs", "random-walk"])
@pytest.mark.parametrize(
    ("down", "cause"),
    [
        (lambda _: None, "dropped the connection"),
        (lambda _: Response(status=502), "robots.txt answers 502"),
        (lambda request: Response(status=404 if "." in request.path else 503), "it answers 503"),
    ],
)
def test_a_recrawl_of_a_site_that_is_down_fails_and_loses_nothing(workspace, strategy, down, cause):
    with serve_pages({"/": html("Home", "/a"), "/a": html("A", "/")}) as site:
        sample(workspace, site.url, strategy=strategy, steps=40)
        before, healthy = exported(workspace, "pages"), site.respond
        site.respond = down
        with pytest.raises(NextpollError, match=f"No page could be fetched.*{cause}"):
            sample(workspace, site.url, strategy=strategy, steps=40)
        assert exported(workspace, "pages") == before

        site.respond = healthy
        assert sample(workspace, site.url, strategy=strategy, steps=40)["outcomes"] == {"ok": 2}


@pytest.mark.parametrize("typo", ["/typo", "/moved", "/file", "/error"])
def test_a_restart_deletes_nothing_until_a_seed_has_given_a_page(workspace, typo):
    pages = {"/": html("Home"), "/moved": redirect("/typo"), "/error": html("Page not found")}
    pages |= {"/file": Response("x", headers={"Content-Type": "image/png"})}
    pages |= {"/old": redirect("/new"), "/new": html("New")}
    with serve_pages(pages) as site:
        sample(workspace, site.url)
        before = exported(workspace, "pages")
        with pytest.raises(NextpollError, match="stays as it was"):
            sample(workspace, site.url + typo, restart=True)
        assert exported(workspace, "pages") == before
        assert sample(workspace, site.url)["pass_number"] == 2

        site.requests.clear()
        sample(workspace, f"{site.url}/old", restart=True)

    assert by_url(workspace, "pages", "title", under=site.url) == {"/new": "New"}
    assert [request.path for request in site.requests] == ["/robots.txt", "/old", "/new"]


@pytest.mark.parametrize("answer", [None, Response(status=502)])
def test_a_short_outage_is_waited_out(workspace, answer):
    with serve_pages(SITE) as site:
        failing(site, answer, range(8, 90))
        result = sample(workspace, site.url)

    assert result["not_fetched"] == {} and is_whole(workspace, site)


@pytest.mark.postgres
def test_a_long_outage_stops_the_crawl_and_it_resumes(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "OUTAGE_SECONDS", 0.1)
    with serve_pages(SITE) as site:
        healthy = failing(site, None, range(8, 10**6))
        for _ in range(2):  # The second run begins in the outage.
            with pytest.raises(NextpollError, match=r"no host answers.*it resumes"):
                sample(workspace, site.url)
            assert set(by_url(workspace, "urls", "reason").values()) == {None, "unfinished"}
        site.respond = healthy

        assert sample(workspace, site.url)["pass_number"] == 1
    assert is_whole(workspace, site)


@pytest.mark.postgres
def test_a_pass_that_resumes_asks_again_for_what_failed(workspace):
    pages = SITE | {"/0": None, "/1": Response(status=500)}
    with serve_pages(pages) as site:
        said = []
        sample(workspace, site.url, max_pages=21, said=said)
        assert "incomplete: 2 URLs got no answer" in " ".join(said)
        pages |= SITE

        assert sample(workspace, site.url)["pass_number"] == 1
    assert is_whole(workspace, site)


def test_a_held_host_does_not_stop_a_crawl_that_meets_a_short_outage(workspace):
    def refuse(request):
        if request.path == "/robots.txt":
            return Response(status=404)
        wait_until(lambda: len(site.requests) == 2)
        time.sleep(0.3)  # The site's home page arrives meanwhile.
        failing(site, None, range(5))
        return Response(status=429, headers={"Retry-After": 3600})

    with serve_pages(SITE) as site, serve_pages({}) as held:
        held.respond = refuse
        sample(workspace, site.url, held.url, strategy="multi-seed")

    assert is_whole(workspace, site)


def test_pages_that_are_refused_for_a_while_are_all_fetched(workspace):
    with serve_pages(SITE) as site:
        failing(site, Response(status=429, headers={"Retry-After": 0}), range(5, 35))
        sample(workspace, site.url)

    assert is_whole(workspace, site)


def test_holds_are_shared_with_other_commands(workspace):
    with serve_pages(SITE) as site, serve_pages(SITE) as held:
        failing(site, Response(status=429, headers={"Retry-After": 3600}), [4])
        with pytest.raises(NextpollError, match=r"left alone until.*it resumes"):
            sample(workspace, site.url)
        now = int(time.time())
        with workspace.database.write() as connection:
            (hold,) = servers.holds_at(connection, now)
            servers.save_hold(connection, Hold(server_of(held.url), now + 3600, "", True, "", now))
        with pytest.raises(NextpollError, match="left alone until"):
            sample(workspace, held.url, name="held")

    assert hold.server == server_of(site.url) and not held.requests


def test_a_host_that_hangs_does_not_fill_the_window(workspace, monkeypatch):
    monkeypatch.setattr(window, "STALL_SECONDS", 0)
    monkeypatch.setattr(window, "BATCH_SECONDS", 0.05)
    paths, overtaken = [f"/{number}" for number in range(60)], []

    class Small(BreadthFirstSpider):
        window = 16

    def hanging(request):
        wait_until(lambda: len(healthy.requests) > len(paths) + 1)
        overtaken.append(request.path)
        return html(f"Slow {request.path}")

    home = {"/": html("Home", *paths), "/robots.txt": ""}
    with (
        serve_pages(home, otherwise=hanging) as slow,
        serve_pages(
            home | {"/": html("Ours", *paths)}, otherwise=lambda r: html(r.path)
        ) as healthy,
    ):
        result = sample(workspace, slow.url, healthy.url, spider=Small)

    assert sorted(overtaken) == sorted(paths) and result["outcomes"] == {"ok": 122}


@pytest.mark.postgres
@pytest.mark.parametrize("kind", [BreadthFirstSpider, RandomWalkSpider])
def test_transactions_that_fail_halfway_or_at_their_commit_change_no_result(workspace, kind):
    calls, doomed = itertools.count(1), []

    class Unlucky(kind):
        def on_visits(self, connection, visits):
            super().on_visits(connection, visits)
            if (call := next(calls)) in (2, 3):
                raise UnavailableError("The warehouse is not available: it went away.")
            if call == 5:
                doomed.append(connection)

    @sa.event.listens_for(workspace.database.engine, "commit")
    def lose_connection(connection):
        if doomed and doomed[0] is connection:
            doomed.pop().connection.rollback()
            raise UnavailableError("The warehouse is not available: it went away.")

    options = {"scope": "any", "allow_private": [LOOPBACK], "steps": 80, "max_depth": 99}
    with GeneratedWeb(size=40) as web:
        for name, spider in (("unlucky", Unlucky), ("plain", kind)):
            sample(workspace, web.seed, name=name, strategy=kind.name, spider=spider, **options)

    assert next(calls) > 6
    for column in ("state", "depth", "visits", "outcome"):
        unlucky, plain = (by_url(workspace, "urls", column, name) for name in ("unlucky", "plain"))
        assert unlucky == plain


@pytest.mark.postgres
def test_a_page_that_can_never_be_stored_is_set_aside(workspace):
    class Choking(BreadthFirstSpider):
        def on_visits(self, connection, visits):
            if any(visit.document and visit.document.title == "/7" for visit in visits):
                raise UnstorableError("The warehouse cannot store a value.")

    with serve_pages(SITE) as site:
        result = sample(workspace, site.url, spider=Choking)

    assert (result["outcomes"], result["not_fetched"]) == ({"ok": 39}, {"unstorable": 1})
    assert by_url(workspace, "urls", "reason", under=site.url)["/7"] == "unstorable"


def test_requests_go_on_while_the_warehouse_is_locked(workspace):
    def lock():
        with workspace.database.write():
            locked.set()
            wait_until(lambda: len(site.requests) > len(PATHS) + 1)

    def slow(request):
        if request.path == "/0":
            locker.start()
        locked.wait()
        time.sleep(0.05)
        return SITE[request.path]

    locked, locker = threading.Event(), threading.Thread(target=lock)
    pages = SITE | dict.fromkeys(PATHS, slow)

    class InOrder(BreadthFirstSpider):
        batch_size = 1

        def prioritise(self, visit):
            return [-1.0 - visit.entry.depth] * len(visit.links)

    with serve_pages(pages) as site:
        sample(workspace, site.url, spider=InOrder)
        locker.join()

    assert is_whole(workspace, site)


def test_no_crawl_reaches_the_warehouse_from_its_event_loop(workspace):
    on_the_loop = []

    @sa.event.listens_for(workspace.database.engine, "before_cursor_execute")
    def note(_connection, _cursor, statement, *_):
        with contextlib.suppress(RuntimeError):
            if threading.current_thread() is not threading.main_thread():
                asyncio.get_running_loop()
                on_the_loop.append(statement)

    made = magazine(size=24)
    with serve_pages(made.html | {"/sitemap.xml": urlset("/0", "/1")}) as site:
        for _ in range(2):
            sample(workspace, f"{site.url}/0", max_pages=5)
            sample(workspace, f"{site.url}/0", name="walk", strategy="random-walk", steps=16)
            index(workspace, site.url)
            run_round(workspace, made.seeds(site.url), answers=made.truth_at(site.url))

    assert on_the_loop == []


def test_dead_seeds_do_not_stop_a_pass_that_resumes(workspace):
    dead = [f"http://127.0.0.1:{free_port()}/" for _ in range(6)]
    with serve_pages(SITE) as site:
        sample(workspace, *dead, site.url, max_pages=10)
        result = sample(workspace, *dead, site.url)

    assert (result["pass_number"], result["not_fetched"]) == (1, {"network": len(set(dead))})
    assert is_whole(workspace, site)


def test_a_robots_txt_that_redirects_for_ever_is_a_sign_of_life(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "OUTAGE_SECONDS", 0)
    pages = {"/": html("Home", "/broken"), "/broken": None, "/robots.txt": redirect("/robots.txt")}
    with serve_pages(pages) as site:
        assert sample(workspace, site.url)["not_fetched"] == {"network": 1}
