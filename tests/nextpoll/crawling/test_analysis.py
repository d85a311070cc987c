import json

import networkx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from nextpoll.crawling.analysis import clusters
from nextpoll.crawling.analysis.agreement import compare, overlap
from nextpoll.crawling.analysis.attributes import merged_attributes
from nextpoll.crawling.analysis.clusters import cluster_pages
from nextpoll.crawling.analysis.descriptions import describe, summarise
from nextpoll.crawling.analysis.graph import homophily, measure_nodes
from nextpoll.crawling.analysis.graphml import graphml_lines
from nextpoll.crawling.analysis.sample import FEATURES, Sample
from nextpoll.crawling.analysis.suitability import rate_attributes, rate_pairs, usable
from nextpoll.crawling.analysis.views import Views

TOPICS = ["boots sandals laces heels", "election senate ballot mayor", "soup pastry oven garlic"]


def crawled(number, metadata, title=None, **features):
    url = f"http://host{number % 2}.test/{number}"
    page = {"number": number, "url": url, "title": title, "metadata": json.dumps(metadata)}
    return page | dict.fromkeys(FEATURES, 0) | features


def sample_of(metadata):
    return Sample.draw(pl.DataFrame([crawled(*page) for page in enumerate(metadata)]))


def edges_of(pairs):
    return pl.DataFrame(list(pairs), {"source": pl.Int64, "target": pl.Int64}, orient="row")


def noisy_groups(pages=300):
    """Three groups, in which one value in ten is another group's, and an attribute of noise."""
    random = np.random.default_rng(0)
    groups = random.choice(3, pages, p=[0.5, 0.3, 0.2])

    def page(number, group):
        def mostly():
            return group if random.random() > 0.1 else random.integers(3)

        metadata = {
            "generator": [["shop", "newsroom", "blog"][mostly()]],
            "html:lang": [["en", "de", "fr"][mostly()]],
            "theme": [str(random.integers(4))],
        }
        title = " ".join(random.choice(TOPICS[group].split(), 3))
        sizes = {"words": [50, 2000, 300][group], "images": [40, 1, 6][group]}
        features = {name: int(size * random.lognormal(0, 0.2)) for name, size in sizes.items()}
        return crawled(number, metadata, f"{title} {number}", **features)

    sample = Sample.draw(pl.DataFrame(list(map(page, range(pages), groups))))
    return sample, groups[sample.pages["number"]]


def test_spellings_are_merged():
    metadata = {
        "ROBOTS": ["INDEX,FOLLOW"],
        "Robots": ["follow, index"],
        "html:lang": ["de-DE"],
        "http-equiv:Content-Language": ["de_de"],
        "header:content-type": ["Text/HTML; charset=utf-8"],
        "html:charset": ["UTF8"],
        "html:encoding": ["utf-8"],
        "Keywords": ["Tea,  green tea; tea,"],
        "DCTERMS.Creator": ["Ann"],
        "dc:creator": ["ann"],
        "header:date": ["Fri, 01 Jan 2021 00:00:00 GMT"],
    }

    assert merged_attributes(metadata) == {
        "robots": ["follow, index"],
        "language": ["de-de"],
        "content-type": ["text/html"],
        "encoding": ["utf-8"],
        "keywords": ["green tea", "tea"],
        "dc.creator": ["ann"],
    }


def test_sample_depends_on_the_seed_and_not_on_the_order():
    pages = pl.DataFrame([crawled(number, {}) for number in range(100)])

    def draw(pages, size, seed):
        return sorted(Sample.draw(pages, size, seed).pages["number"])

    assert draw(pages, 10, seed=1) == draw(pages[::-1], 10, seed=1) != draw(pages, 10, seed=2)
    assert draw(pages, 500, seed=1) == list(range(100))


def test_rating_can_be_checked_by_hand():
    sample = sample_of([{"k": ["a"]}] * 5 + [{"k": ["b"]}] + [{"k": ["a", "b"]}] * 2 + [{}] * 2)

    rating = rate_attributes(sample).row(0, named=True)

    even = -(0.7 * np.log2(0.7) + 0.3 * np.log2(0.3))
    assert (rating["total"], rating["disjoint"], rating["groups"]) == (0.8, 0.75, 2)
    assert (rating["even"], rating["score"]) == pytest.approx((even, 0.8 * 0.75 * even))


def test_rare_attributes_are_dropped_and_useless_ones_flagged():
    sample = sample_of(
        {
            "constant": ["x" if n else "y"],
            "unique": [str(max(n, 20))],
            "keywords": [f"everywhere, topic{n % 4}"],
            **({"kept": [str(n % 2)]} if n < 15 else {"dropped": ["x"]} if n < 29 else {}),
        }
        for n in range(100)
    )

    assert dict(rate_attributes(sample).select("attribute", "verdict").rows()) == {
        "constant": "nearly constant",
        "unique": "nearly unique",
        "keywords": "usable",
        "kept": "usable",
    }


def test_pairs_tell_redundant_from_independent():
    sample = sample_of(
        {"a": [f"{n % 2}"], "b": [f"b{n % 2}"], "c": [f"{n % 3}"]} for n in range(60)
    )

    pairs = rate_pairs(sample, ["a", "b", "c"]).select("first", "second", "groups", "association")

    assert pairs.rows() == [("a", "b", 2, 1.0), ("a", "c", 6, 0.0), ("b", "c", 6, 0.0)]


def test_every_method_recovers_noisy_groups_and_describes_them(monkeypatch):
    monkeypatch.setattr(clusters, "FITTED_PAGES", 200)
    sample, groups = noisy_groups()
    views = Views(sample, usable(rate_attributes(sample)), seed=0)

    found = cluster_pages(views)

    scores = {each.method: adjusted_rand_score(groups, each.labels) for each in found}
    assert len(scores) == 5
    assert min(scores.values()) > 0.9, scores
    assert summarise(found)["clusters"].to_list() == [3] * 5
    largest = describe(views, found)["description"][0]
    assert all(trait in largest for trait in ("generator “shop”", "sandals", "many images"))
    assert "theme" not in largest


@pytest.mark.parametrize("pages", [1, 9, 30])
def test_pages_that_are_all_alike_form_no_clusters(pages):
    sample = sample_of([{"k": ["a"]}] * pages)

    assert cluster_pages(Views(sample, [], seed=0)) == []


def test_bow_tie_and_degrees():
    nodes = pl.DataFrame({"number": [10, 11, 12, 13, 14]})

    measured = measure_nodes(nodes, edges_of([(10, 11), (11, 12), (12, 11), (12, 13), (10, 14)]))

    assert measured["part"].to_list() == ["in", "core", "core", "out", "rest"]
    assert measured["in_degree"].to_list() == [0, 2, 1, 1, 1]
    assert measured["out_degree"].to_list() == [2, 1, 2, 0, 0]


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7))))
def test_networkx_reads_the_graphml_and_finds_the_same_pagerank(pairs):
    nodes = pl.DataFrame({"number": range(8), "title": ['<a> & "b"\x0b'] * 7 + [None]})
    edges = edges_of(pairs)

    graph = networkx.parse_graphml("".join(graphml_lines(measure_nodes(nodes, edges), edges)))

    assert set(graph.edges) == {(f"n{source}", f"n{target}") for source, target in pairs}
    assert graph.nodes["n0"]["title"] == '<a> & "b"'
    expected = networkx.pagerank(graph, tol=1e-10, max_iter=1000)
    assert dict(graph.nodes(data="pagerank")) == pytest.approx(expected, abs=1e-6)


def test_homophily_is_found_only_where_links_follow_the_value():
    random = np.random.default_rng(0)
    sample = sample_of(
        {"ring": [str(n % 3)], "coin": [str(random.integers(2))]} for n in range(300)
    )
    edges = edges_of([(n, (n + 3) % 300) for n in range(300)] + [(0, 999)])

    ring, coin = homophily(sample, edges, ["ring", "coin"], seed=0).rows(named=True)

    assert (ring["links"], ring["same"], ring["same_between_hosts"]) == (300, 1, 1)
    assert ring["chance"] == pytest.approx(1 / 3, abs=0.02)
    assert ring["p_value"] < 0.01 < coin["p_value"]


def test_distance_is_the_share_of_pages_that_would_have_to_change():
    first = sample_of([{"k": ["a"], "same": ["x"]}] * 100)
    second = sample_of([{"k": ["a"], "same": ["x"]}] * 30 + [{"same": ["x"]}] * 20)

    differing, same, *counts = compare(first, second, ["k", "same"], seed=0).rows(named=True)

    assert differing["distance"] == 0.4 > differing["by_chance"] > 0
    assert {each["distance"] for each in (same, *counts)} == {0}
    assert overlap(first, second, "url") == 0.5
