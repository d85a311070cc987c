import csv
import io
import threading
import time

import dagster as dg
import pytest

from assets.phrases import PagesConfig
from nextpoll.times import DAY
from pipelines.definitions import defs
from pipelines.jobs.phrases import recrawl_sites
from pipelines.launch import launch, metadata_of
from tests.support import kill_group, wait_until
from tests.support.phrases import urlset
from tests.support.sites import html, serve_pages
from warehouse.crawling.results import count_pages
from warehouse.phrases.sites import site_named, stored_glossary


@pytest.fixture
def glossary(tmp_path):
    path = tmp_path / "glossary.csv"
    path.write_text("phrase,explanation\nrotation,Turning.\nrotarmist,A soldier.\n")
    return path


def phrases(cli, server):
    rows = csv.DictReader(io.StringIO(cli("export", "phrases").out))
    return [(row["url"].removeprefix(server.url), row["phrase"]) for row in rows]


def test_site_is_indexed_reindexed_and_recrawled(cli, workspace, glossary, tmp_path, monkeypatch):
    pages = {"/a": html("Rotation"), "/b": html("rotarier"), "/sitemap.xml": urlset("/a", "/b")}
    with serve_pages(pages) as server:
        command = ["index", server.url, "--glossary", glossary, "--delay", 0]
        assert "2 pages indexed, found by sitemap" in cli(*command, "--owner", "museum").out
        assert phrases(cli, server) == [("/a", "rotation")]

        server.requests.clear()
        glossary.write_text("phrase,explanation\nrotarier,A club member.\n")
        assert "nothing was fetched" in cli(*command, "--static", tmp_path / "static").out
        assert server.requests == []
        assert cli("lookup", "Rotarier").out == f"{server.url}/b\n"
        assert (tmp_path / "static/marker.js").exists()

        del pages["/b"]
        assert "1 removed from the index" in cli("index").out
        assert phrases(cli, server) == []

        with dg.instance_for_test() as instance:
            instance.add_dynamic_partitions("site", ["default"])
            tick = dg.build_schedule_context(
                instance,
                resources={"workspace": workspace},
                repository_def=defs.get_repository_def(),
            )
            assert recrawl_sites.evaluate_tick(tick).run_requests == []
            tomorrow = time.time() + DAY
            with monkeypatch.context() as patch:
                patch.setattr(time, "time", lambda: tomorrow)
                (request,) = recrawl_sites.evaluate_tick(tick).run_requests
        assert request.run_config["ops"]["site_pages"]["config"] == {"fetch": "due"}

    other = cli("index", "http://127.0.0.2:1/", "--glossary", glossary, status=1)
    assert "another --name" in other.err
    stored = launch(workspace, "index_site", "default", {"site_pages": PagesConfig(fetch="none")})
    assert metadata_of(stored, "site_settings")["owner"] == "museum"


def test_mistakes_are_explained_before_anything_is_fetched(cli, workspace, glossary, tmp_path):
    with serve_pages({}) as server:
        assert "no site 'default'" in cli("index", status=1).err
        assert "no glossary yet" in cli("index", server.url, status=1).err
        assert "Give --glossary" in cli("index", "--case", "insensitive", status=1).err
        stored = cli("index", "--glossary", glossary, "--fetch", "none", status=1)
        missing = cli("index", server.url, "--glossary", tmp_path / "none.csv", status=1)
        for content in ("", "phrase,explanation\n", "a,b\n1,2\n"):
            glossary.write_text(content)
            cli("index", "--glossary", glossary, status=1)
    with workspace.database.read() as connection:
        entries = stored_glossary(connection, site_named(connection, "default"))
    stored_phrases = [entry.phrase for entry in entries]

    assert "no stored pages" in stored.err
    assert "none.csv" in missing.err
    assert stored_phrases == ["rotation", "rotarmist"]
    assert server.requests == []


def test_killed_run_resumes(cli, spawn, workspace, glossary):
    release = threading.Event()
    paths = [f"/{number}" for number in range(40)]
    pages = {path: html(f"rotation {path}") for path in paths} | {"/sitemap.xml": urlset(*paths)}
    pages["/39"] = lambda _: release.wait() and html("rotation at last")

    def stored():
        with workspace.database.read() as connection:
            return count_pages(connection, 1)

    with serve_pages(pages) as server:
        command = ["index", server.url, "--glossary", glossary, "--delay", 0]
        process = spawn(*command)
        wait_until(lambda: stored() == 39)
        kill_group(process)
        release.set()
        server.requests.clear()
        cli(*command)

    assert {request.path for request in server.requests} == {"/robots.txt", "/39"}
    assert len(phrases(cli, server)) == 40
