import dagster as dg
import networkx
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from pipelines.jobs.crawling import analyse_after_crawl
from tests.support import generated_web
from tests.support.crawls import sample
from tests.support.generated_web import LOOPBACK, GeneratedWeb
from tests.support.sites import html, serve_pages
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


def test_sensor_analyses_the_crawl_that_has_ended():
    @dg.job
    def crawl():
        pass

    instance = dg.DagsterInstance.ephemeral()
    ran = crawl.execute_in_process(instance=instance)
    run = ran.dagster_run.with_tags({"dagster/partition": "news"})
    context = dg.build_run_status_sensor_context("s", ran.get_run_success_event(), instance, run)

    assert analyse_after_crawl(context).partition_key == "news"


@pytest.mark.parametrize("asset", WEB_RULES)
def test_every_rule_can_fail(asset):
    shares = dict.fromkeys(("total", "disjoint", "even", "pagerank"), 1.5)
    broken = pl.DataFrame([{"url": "a", "words": 0, "cluster": 0, **shares}] * 2)

    assert not any(finding.passed for finding in validate(asset, broken, WEB_RULES[asset], ["url"]))
