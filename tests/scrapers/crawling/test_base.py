"""The hooks that other crawlers build on, and the lease."""

import time

import pytest
import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Ending
from scrapers.crawling import spider as base
from scrapers.crawling.arguments import CrawlArguments
from scrapers.crawling.hosts import NotFetchedError
from tests.support.crawls import by_url, exported, sample
from tests.support.sites import html, redirect, serve_pages
from tests.support.spiders import run_here
from warehouse.crawling.crawls import LEASE_SECONDS, CrawlBusyError, crawl_names
from warehouse.tables.crawling import crawls, pages

PAGES = {
    "/": html("Home", "/a", "/b", "/c"),
    "/a": html("A", "/a1"),
    "/b": html("B"),
    "/c": html("C"),
    "/a1": html("A1"),
    "/robots.txt": "User-agent: *\nDisallow: /closed\nSitemap: /map",
    "/map": redirect("/map.txt"),
    "/map.txt": "the map",
    "/sneaky": redirect("/closed"),
}


class Plain(base.CrawlSpider):
    name = "plain"
    kind = CrawlKind.SITE
    arguments_model = CrawlArguments


@pytest.fixture
def site():
    with serve_pages(PAGES) as server:
        yield server


def run(workspace, spider, site):
    site.requests.clear()
    result = run_here(workspace, spider, CrawlArguments(name="default", seeds=[site.url], delay=0))
    return result, [each.path for each in site.requests if each.path != "/robots.txt"]


@pytest.mark.postgres
def test_a_best_first_frontier_can_be_rescored_and_stopped(workspace, site):
    scores = {"to /a": 1.0, "to /b": 2.0, "to /c": None, "to /a1": 9.0}

    class BestFirst(Plain):
        window = 1

        def prioritise(self, visit):
            return [scores[link.anchor] for link in visit.links]

        def on_visits(self, connection, visits):
            if visits[0].url.endswith("/b"):
                self.rescore({f"{site.url}/c": 5.0})
            if visits[0].url.endswith("/a"):
                self.stop()

    result, fetched = run(workspace, BestFirst, site)

    assert fetched == ["/", "/b", "/c", "/a"]
    assert (result["ending"], result["queued"]) == ("stopped", 1)


def test_a_spider_may_keep_its_own_order(workspace, site):
    wanted = [f"{site.url}/c", "http://127.0.0.2:9/", f"{site.url}/", f"{site.url}/a"]

    class OwnOrder(Plain):
        def prioritise(self, visit):
            return [None] * len(visit.links)

        async def crawl(self):
            await super().crawl()
            for url in wanted:
                await self.visit(self.take([url]))
            return Ending.EXHAUSTED

    result, fetched = run(workspace, OwnOrder, site)

    assert fetched == ["/", "/c", "/a"]
    assert result["not_fetched"] == {"not_followed": 2, "out_of_scope": 1}


def test_a_list_is_fetched_without_its_links_and_files_obey_robots(workspace, site):
    class Listed(Plain):
        keeps_text = True
        following = False

        async def crawl(self):
            (sitemap,) = (await self.robots_for(f"{site.url}/")).sitemaps
            assert (await self.download(sitemap, 100)).body == b"the map"
            with pytest.raises(NotFetchedError, match="disallows"):
                await self.download(f"{site.url}/sneaky", 100)
            self.enqueue([f"{site.url}/a"])
            return await self.drain()

    _, fetched = run(workspace, Listed, site)

    assert fetched == ["/map", "/map.txt", "/sneaky", "/a"]
    with workspace.database.read() as connection:
        assert connection.scalars(sa.select(pages.c.text)).all() == ["A\nto /a1"]


def test_pages_that_are_not_due_are_passed_through_without_a_request(workspace, site):
    class Choosy(Plain):
        def is_due(self, entry, stored):
            return entry.url.endswith("/a1")

    run(workspace, Choosy, site)
    result, fetched = run(workspace, Choosy, site)

    assert fetched == ["/a1"]
    assert (result["changes"], result["outcomes"]) == ({"unchanged": 1}, {"ok": 5})


def test_a_crawl_and_a_site_of_one_name_stay_apart(workspace, site):
    run(workspace, Plain, site)
    sample(workspace, f"{site.url}/b")

    with workspace.database.read() as connection:
        assert crawl_names(connection) == ["crawl.default", "default", "site.default"]
    assert len(exported(workspace, "pages", "site.default")) == 5
    assert len(exported(workspace, "pages")) == 1


@pytest.mark.postgres
def test_one_process_at_a_time_writes_a_crawl(workspace, site, monkeypatch):
    monkeypatch.setattr(base, "_ORPHAN_GRACE_SECONDS", 0)

    def lease_to_another_machine(seconds):
        with workspace.database.write() as connection:
            until = int(time.time()) + seconds
            connection.execute(crawls.update().values(holder="elsewhere:1:1", held_until=until))

    class Stalled(Plain):
        async def crawl(self):
            seeds = self.enqueue(self.arguments.seeds)
            lease_to_another_machine(LEASE_SECONDS)
            await self.visit(seeds)

    with pytest.raises(CrawlBusyError, match="took this crawl over"):
        run(workspace, Stalled, site)
    assert not exported(workspace, "pages")
    with pytest.raises(CrawlBusyError, match="another process"):
        run(workspace, Plain, site)

    lease_to_another_machine(-1)
    run(workspace, Plain, site)
    assert len(by_url(workspace, "pages", "title")) == 5
