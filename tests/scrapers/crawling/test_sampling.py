from collections import Counter

import pytest

from nextpoll.errors import NextpollError
from scrapers.crawling.breadth_first import BreadthFirstSpider
from scrapers.crawling.random_walk import RandomWalkSpider
from tests.support.crawls import by_url, exported, sample
from tests.support.generated_web import LOOPBACK, GeneratedWeb
from tests.support.sites import html, redirect, serve_pages
from warehouse.crawling import frontier

ANYWHERE = {"scope": "any", "allow_private": [LOOPBACK]}
WALK = {"strategy": "random-walk", **ANYWHERE}


@pytest.fixture
def web():
    with GeneratedWeb(size=120) as generated:
        yield generated


def crashing(spider, at_page):
    class Crashing(spider):
        batch_size = 8

        def on_visits(self, connection, visits):
            super().on_visits(connection, visits)
            if self.pages_fetched >= at_page:
                raise RuntimeError("crash")

    return Crashing


@pytest.mark.postgres
def test_bfs_stores_each_page_and_link_once_at_its_true_depth(workspace, web, monkeypatch):
    monkeypatch.setattr(frontier, "CACHED_ENTRIES", 10)

    result = sample(workspace, web.seed, max_depth=99, **ANYWHERE)

    assert result["ending"] == "exhausted"
    assert by_url(workspace, "pages", "depth") == web.depths()
    assert Counter(web.requested) == Counter(web.depths().keys())
    links = [(row["source_url"], row["target_url"]) for row in exported(workspace, "links")]
    assert sorted(links) == sorted((url, to) for url in web.pages for to in web.links_of(url))
    statuses = by_url(workspace, "pages", "status")
    assert statuses == {url: 200 if url in web.pages else 404 for url in web.depths()}


def test_multi_seed_measures_depth_from_the_nearest_seed(workspace, web):
    sample(workspace, *web.seeds, strategy="multi-seed", max_depth=2, **ANYWHERE)

    depths = web.depths(web.seeds)
    assert by_url(workspace, "pages", "depth") == {u: d for u, d in depths.items() if d <= 2}
    reasons = by_url(workspace, "urls", "reason")
    assert {url for url in reasons if reasons[url]} == {u for u, d in depths.items() if d == 3}
    assert set(reasons.values()) == {None, "too_deep"}


def test_a_cut_level_is_a_seeded_sample_and_a_raised_limit_goes_on(workspace, web):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        result = sample(workspace, web.seed, name=name, seed=seed, max_pages=40, **ANYWHERE)
    a, b, c = (by_url(workspace, "pages", "depth", name) for name in "abc")

    assert result["ending"] == "max_pages"
    assert len(a) == 40 and a == b != c
    assert {url for url, depth in web.depths().items() if depth < max(a.values())} <= set(a)
    assert set(by_url(workspace, "urls", "reason", "a").values()) == {None, "max_pages"}

    before = len(web.requested)
    sample(workspace, web.seed, name="a", seed=1, max_pages=55, **ANYWHERE)
    assert len(web.requested) - before == 15


@pytest.mark.postgres
def test_a_crashed_crawl_resumes_without_fetching_what_was_stored(workspace, web):
    options = {"max_depth": 99, **ANYWHERE}
    with pytest.raises(RuntimeError):
        sample(workspace, web.seed, spider=crashing(BreadthFirstSpider, 60), **options)
    stored = set(by_url(workspace, "pages", "depth"))
    assert "unfinished" in by_url(workspace, "urls", "reason").values()

    result = sample(workspace, web.seed, **options)

    assert result["pass_number"] == 1
    assert {Counter(web.requested)[url] for url in stored} == {1}
    assert by_url(workspace, "pages", "depth") == web.depths()


def test_visit_frequencies_approach_the_stationary_distribution(workspace, web):
    truth, distances = web.stationary(), []
    for steps in (500, 5_000, 50_000):
        sample(workspace, web.seed, steps=steps, **WALK)
        visits = by_url(workspace, "urls", "visits")
        assert sum(visits.values()) == steps
        distances.append(sum(abs(visits.get(u, 0) / steps - truth[u]) for u in truth) / 2)

    assert distances[0] > distances[1] > distances[2]
    assert distances[2] < 0.03
    assert sum(abs(share - 1 / len(truth)) for share in truth.values()) / 2 > 0.3
    assert max(Counter(web.requested).values()) == 1


@pytest.mark.postgres
def test_a_walk_depends_on_its_seed_and_not_on_interruptions(workspace, web):
    options = {"steps": 125, "walkers": 6, **WALK}
    with pytest.raises(RuntimeError):
        sample(workspace, web.seed, name="a", spider=crashing(RandomWalkSpider, 30), **options)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        sample(workspace, web.seed, name=name, seed=seed, **options)

    a, b, c = (by_url(workspace, "urls", "visits", name) for name in "abc")
    assert a == b != c


def test_a_walk_passes_through_redirects_and_keeps_to_its_limits(workspace):
    pages = {
        "/": html("Home", "/old", "/loop", "/photo.png", "http://127.0.0.2:9/"),
        "/old": redirect("/new"),
        "/new": html("New", "/", "/end"),
        "/loop": redirect("/loop2"),
        "/loop2": redirect("/loop"),
        "/end": html("End"),
    }
    with serve_pages(pages) as site:
        sample(workspace, site.url, strategy="random-walk", steps=400)
        cut = sample(workspace, site.url, strategy="random-walk", name="cut", max_pages=2)

    visits = by_url(workspace, "urls", "visits", under=site.url)
    assert sum(visits.values()) == 400
    assert visits["/old"] == visits["/photo.png"] == visits["http://127.0.0.2:9/"] == 0
    assert min(visits[path] for path in ("/", "/new", "/end")) > 20
    assert cut["ending"] == "max_pages" and len(exported(workspace, "pages", "cut")) == 2


def test_another_sample_does_not_overwrite_a_name_unasked(workspace):
    with serve_pages({"/a": html("A"), "/b": html("B")}) as site:
        with pytest.raises(NextpollError, match=r"No page could be fetched.*/typo: it answers 404"):
            sample(workspace, f"{site.url}/typo")
        sample(workspace, f"{site.url}/a")
        with pytest.raises(NextpollError, match="--restart"):
            sample(workspace, f"{site.url}/b")
        assert by_url(workspace, "pages", "title", under=site.url) == {"/a": "A"}

        sample(workspace, f"{site.url}/b", restart=True)

    assert by_url(workspace, "pages", "title", under=site.url) == {"/b": "B"}
