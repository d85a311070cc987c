import time

import dagster as dg
import networkx
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from nextpoll.crawling.analysis.graph import links_among, measure_nodes
from nextpoll.errors import NextpollError
from pipelines.jobs.crawling import analyse_after_crawl, analyse_after_failed_crawl
from scrapers.crawling import hosts
from tests.support import generated_web
from tests.support.crawls import sample
from tests.support.generated_web import LOOPBACK, GeneratedWeb
from tests.support.sites import html, serve_pages
from warehouse.crawling.crawls import crawl_named
from warehouse.crawling.frames import link_table, page_table
from warehouse.derived import read_derived
from warehouse.validation.expectations import validate
from warehouse.validation.web_suites import WEB_RULES


@pytest.mark.browser
def test_report_finds_what_was_planted(cli, workspace, page):
    with GeneratedWeb() as web:
        scope = {"scope": "any", "allow_private": [LOOPBACK]}
        sample(workspace, web.seed, **scope)
        sample(workspace, web.seed, strategy="random-walk", name="walk", steps=300, **scope)
    cli("web-report", "--name", "walk", "--sample", 60)
    printed = cli("web-report").out

    def stored(asset):
        return read_derived(workspace.artifacts, asset, "default")

    verdicts = dict(stored("attribute_suitability").table.select("attribute", "verdict").rows())
    assert {verdicts[name] for name in ("language", "generator", "og:type")} == {"usable"}
    assert {verdicts[name] for name in generated_web.NEARLY_CONSTANT} == {"nearly constant"}
    assert {verdicts[name] for name in generated_web.NEARLY_UNIQUE} == {"nearly unique"}
    assert not set(generated_web.RARE) & set(verdicts)

    clusters = stored("page_clusters").table
    groups = [web.pages[url].group for url in clusters["url"]]
    assert clusters.shape == (len(web.pages), 7)
    scores = {each.name: adjusted_rand_score(groups, each) for each in clusters.drop("url")}
    del scores["k-means on counts"]
    assert min(scores.values()) > 0.95
    # Counts alone hardly tell news from docs. They show the shops, and the planted dead ends.
    by_counts = stored("page_clusters").frame("clusters").filter(method="k-means on counts")
    assert all(
        by_counts["description"].str.contains(each).any() for each in ("shopware", "few links")
    )

    p_values = {row["attribute"]: row["p_value"] for row in stored("link_graph").facts["homophily"]}
    assert p_values["generator"] < 0.01 < min(p_values[name] for name in generated_web.UNRELATED)

    graph = networkx.read_graphml(workspace.home / "reports/default/links.graphml")
    links = {(graph.nodes[a]["url"], graph.nodes[b]["url"]) for a, b in graph.edges}
    assert links == {(a, b) for a in web.pages for b in web.links_of(a) if b in web.pages}

    report = workspace.home / "reports/default/web.html"
    assert str(report) in printed
    assert "to other attributes: theme-color." in printed
    page.goto(report.as_uri())
    text = page.locator("body").inner_text()
    assert all(part in text for part in ("into 3 clusters", "“shopware”", "random-walk"))
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_single_page_gets_a_report_in_which_its_title_stays_text(cli, workspace):
    assert "no crawl 'default'" in cli("web-report", status=1).err
    with serve_pages({"/": html("&lt;script&gt;x&lt;/script&gt;")}) as server:
        sample(workspace, server.url)

    assert "No attribute sorts these pages" in cli("web-report").out
    assert "<script>" not in (workspace.home / "reports/default/web.html").read_text("utf-8")


def requested(sensor, workspace, job_name, assets=None):
    @dg.job
    def any_job():
        pass

    instance = dg.DagsterInstance.ephemeral()
    event = any_job.execute_in_process(instance=instance).get_run_success_event()
    selection = assets and frozenset(map(dg.AssetKey, assets))
    run = dg.DagsterRun(job_name, asset_selection=selection, tags={"dagster/partition": "default"})
    resources = {"workspace": workspace}
    request = sensor(
        dg.build_run_status_sensor_context("s", event, instance, run, resources=resources)
    )
    return request and request.partition_key


def test_sensor_analyses_a_crawl_however_it_was_launched(workspace):
    assert requested(analyse_after_crawl, workspace, "crawl_multi_seed") == "default"
    assert requested(analyse_after_crawl, workspace, "__ASSET_JOB", ["random_walk"]) == "default"
    assert not requested(analyse_after_crawl, workspace, "__ASSET_JOB", ["bfs", "web_report"])
    assert not requested(analyse_after_crawl, workspace, "analyse_crawl")


def test_report_is_dated_and_says_that_the_site_was_down(cli, workspace, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    with serve_pages({"/": html("Home")}) as server:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: 1_700_000_000)
            sample(workspace, server.url)
        assert not requested(analyse_after_failed_crawl, workspace, "crawl_bfs")
    with pytest.raises(NextpollError):
        sample(workspace, server.url)

    assert requested(analyse_after_failed_crawl, workspace, "crawl_bfs") == "default"
    said = "failed: no page could be fetched. This report describes the pages as they were on "
    assert f"{said}2023-11-14 22:13 UTC" in cli("web-report").out
    report = (workspace.home / "reports/default/web.html").read_text("utf-8")
    assert said in report and "Last fetched" in report


@pytest.mark.postgres
@pytest.mark.parametrize(("seed", "linked"), [("/", "/index.html"), ("/docs/index.php", "/docs")])
def test_links_to_an_unfetched_spelling_of_a_page_count_for_that_page(workspace, seed, linked):
    paths = [f"/{number}" for number in range(9)]
    pages = dict.fromkeys((seed, linked), html("Home", *paths))
    with serve_pages(pages | {path: html(path, linked, "/other.html") for path in paths}) as server:
        sample(workspace, server.url + seed, max_pages=6)

    with workspace.database.read() as connection:
        crawl = crawl_named(connection, "default")
        crawled, links = page_table(connection, crawl), link_table(connection, crawl)
    nodes = measure_nodes(crawled, links_among(crawled, links)).sort("pagerank", descending=True)
    assert nodes.select("url", "in_degree").row(0) == (server.url + seed, 5)


@pytest.mark.parametrize("asset", WEB_RULES)
def test_every_rule_can_fail(asset):
    shares = dict.fromkeys(("total", "disjoint", "even", "pagerank"), 1.5)
    broken = pl.DataFrame([{"url": "a", "words": 0, "cluster": 0, **shares}] * 2)

    assert not any(finding.passed for finding in validate(asset, broken, WEB_RULES[asset], ["url"]))
