"""The commands that store pages, each put through every fault."""

import pytest

from tests.support.collection import column
from tests.support.faults import HOSTS, UNSTORABLE, Network, run_gauntlet
from tests.support.http import Response
from tests.support.phrases import urlset
from tests.support.sites import HTML, NOT_FOUND, html
from tests.support.topics import WORDS

pytestmark = pytest.mark.postgres

# One site must outlast the faults by itself, also with eight requests at once.
SITE_PAGES = 13


def page(server, request):
    if request.path == "/sitemap.xml":
        return Response(urlset(f"/item-{UNSTORABLE}", *(f"/item{n}" for n in range(SITE_PAGES))))
    if not request.path.startswith("/item"):
        return NOT_FOUND
    title = UNSTORABLE if request.path.endswith(UNSTORABLE) else f"{server.url}{request.path}"
    words = WORDS["en"]["bees" if request.path == "/item0" else "boats"]
    return Response(html(title, body=f"<p>{words} rotation</p>"), headers=HTML)


def stored_pages(workspace):
    return sorted(column(workspace, "SELECT title FROM pages WHERE status = 200"))


def seeds(network, path):
    return [f"{server.url}{path}" for server in network.servers]


def listed(path, urls):
    path.write_text("\n".join(urls))
    return path


def bad_ones(network):
    return [f"{network.servers[0].url}/item-{UNSTORABLE}", f"{network.refusing.url}/item"]


def test_a_crawl_stores_each_page_once(workspace, spawn, cli, faults, delay, tmp_path):
    faults.refuse_rows("pages", "title")
    with Network(page, HOSTS) as network:
        healthy = seeds(network, "/item0") + seeds(network, "/item1")
        file = listed(tmp_path / "seeds.txt", bad_ones(network) + healthy)
        command = ["crawl", "--seeds", file, "--strategy", "multi-seed", *delay]
        run_gauntlet(spawn, cli, faults, network, *command)

    assert stored_pages(workspace) == sorted(healthy)


def test_a_topic_stores_each_page_once(workspace, spawn, cli, faults, delay, tmp_path):
    faults.refuse_rows("pages", "title")
    with Network(page, HOSTS) as network:
        relevant, others = seeds(network, "/item0"), seeds(network, "/item1")
        lists = ["--relevant", listed(tmp_path / "yes.txt", relevant)]
        lists += ["--irrelevant", listed(tmp_path / "no.txt", bad_ones(network) + others)]
        run_gauntlet(spawn, cli, faults, network, "focus", *lists, *delay)

    assert stored_pages(workspace) == sorted(relevant + others)


def test_an_index_stores_each_page_once(workspace, spawn, cli, faults, delay, tmp_path):
    faults.refuse_rows("pages", "title")
    glossary = listed(tmp_path / "glossary.csv", ["phrase,explanation", "rotation,Turning."])
    with Network(page, hosts=1) as network:
        [site] = network.servers
        run_gauntlet(spawn, cli, faults, network, "index", site.url, "--glossary", glossary, *delay)

    healthy = sorted(f"{site.url}/item{n}" for n in range(SITE_PAGES))
    assert stored_pages(workspace) == healthy
    assert sorted(cli("lookup", "rotation").out.split()) == healthy


def test_a_directory_walk_stores_each_category_once(workspace, spawn, cli, faults):
    faults.refuse_rows("categories", "path")
    below = {f"item{n}": [] for n in range(SITE_PAGES - 3)}
    below |= {"item0": ["Bees"], "item1": ["Bees"], "item-odd": [UNSTORABLE]}
    below[""] = list(below)

    def category(_server, request):
        if request.path == "/robots.txt":
            return NOT_FOUND
        links = (f"{name}/" for name in below.get(request.path.strip("/"), ()))
        return Response(html("Category", *links), headers=HTML)

    with Network(category, hosts=1) as network:
        outcome = run_gauntlet(spawn, cli, faults, network, "keywords", network.servers[0].url)

    stored = column(workspace, "SELECT path FROM categories")
    assert sorted(stored) == sorted([*below, "item0/Bees", "item1/Bees"])
    assert sorted(outcome.out.split()) == ["Bees", "item0", "item1"]
