import csv
import io
import os
import signal
import threading
import time
from collections import Counter

import dagster as dg
import pytest

from nextpoll.crawling.outcomes import CrawlKind
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support import wait_until
from tests.support.crawls import sample
from tests.support.generated_web import LOOPBACK, GeneratedWeb
from tests.support.processes import FORK_SERVERS
from tests.support.sites import html, serve_pages
from warehouse.crawling.crawls import find_crawl
from warehouse.feeds.web import watched_urls
from warehouse.hosts import hosts_allowed


def table(cli, name, *options):
    return list(csv.DictReader(io.StringIO(cli("export", name, *options).out)))


def test_a_killed_command_resumes_and_fetches_little_again(cli, spawn):
    killed = threading.Event()
    with GeneratedWeb(size=600) as web:
        for server in web.servers:

            def stalling(request, respond=server.respond):
                if sum(len(each.requests) for each in web.servers) > 400:
                    killed.wait(120)
                return respond(request)

            server.respond = stalling
        command = ["crawl", web.seed, "--strategy", "bfs", "--scope", "any", "--max-depth", 99]
        command += ["--allow-private", LOOPBACK, "--delay", 0]
        first = spawn(*command, env={**os.environ, FORK_SERVERS: ""})
        wait_until(lambda: len(web.requested) > 390)
        os.kill(first.pid, signal.SIGKILL)  # The parent only: its child must go by itself.
        first.wait()
        killed.set()

        second = cli(*command)

    assert "Resuming" in second.err and "pass 1: 600 pages" in second.out
    rows = table(cli, "pages")
    assert sorted((row["url"], int(row["depth"])) for row in rows) == sorted(web.depths().items())
    assert sum(count - 1 for count in Counter(web.requested).values()) <= 200


def test_a_crawl_adds_its_feeds_and_is_crawled_again_on_schedule(
    cli, workspace, monkeypatch, tmp_path
):
    feed = '<link rel="alternate" type="application/rss+xml" title="{}" href="{}">'
    feeds = feed.format("News", "/feed") + feed.format("Post » Comments Feed", "/a/feed")
    pages = {"/": html("Home", "/a", head=feeds), "/a": html("A"), "/b": html("B")}
    with serve_pages(pages) as site, open_instance(workspace) as instance:
        (tmp_path / "seeds.txt").write_text(f"# Seeds\n{site.url}/b\n")
        options = ["--name", "town", "--every", "1d", "--feeds-to", "news", "--delay", 0]
        outcome = cli("crawl", site.url, "--seeds", tmp_path / "seeds.txt", *options)
        assert "3 pages. It ended because no link was left" in outcome.out

        def due(schedule):
            context = dg.build_schedule_context(
                instance,
                resources={"workspace": workspace},
                repository_def=defs.get_repository_def(),
            )
            tick = defs.resolve_schedule_def(schedule).evaluate_tick(context)
            return [request.partition_key for request in tick.run_requests]

        assert due("recrawl_multi_seed") == []
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda now=time.time: now() + 86_401)
            assert (due("recrawl_multi_seed"), due("recrawl_bfs")) == (["town"], [])
        pages["/a"] = html("A, edited")
        launch(workspace, "crawl_multi_seed", "town")
        assert "news" in instance.get_dynamic_partitions("dataset")

    changes = table(cli, "page_changes", "--name", "town")
    assert [row["change"] for row in changes[3:]] == ["unchanged", "changed", "unchanged"]
    assert len(table(cli, "discovered_feeds", "--name", "town")) == 2
    with workspace.database.read() as connection:
        assert watched_urls(connection, "news") == {f"{site.url}/feed": "News"}
        assert hosts_allowed(connection, "news") == ["127.0.0.1"]


def test_without_a_url_options_stay_unless_given_even_at_their_defaults(cli, workspace):
    with serve_pages({"/": html("Home")}) as site:
        cli("crawl", site.url, "--scope", "domain", "--seed", 7, "--delay", 0)
        outcome = cli("crawl", "--scope", "host")

    assert "1 page. " in outcome.out and "web-report" in outcome.err
    with workspace.database.read() as connection:
        arguments = find_crawl(connection, CrawlKind.CRAWL, "default").arguments
    assert (arguments["scope"], arguments["seed"]) == ("host", 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no crawl 'default' yet"),
        (["not a url"], "is not a web address"),
        (["http://127.0.0.1:9/", "--scope", "de"], "is not a scope"),
        (["http://127.0.0.1:9/", "--every", "often"], "is not a period"),
        (["http://127.0.0.1:9/", "--steps", 5], "--strategy random-walk"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    (line,) = cli("crawl", *arguments, status=1).err.splitlines()
    assert message in line


@pytest.mark.parametrize(("every", "minutes"), [("5m", 5), ("30m", 30), ("12h", 720)])
def test_a_schedule_keeps_its_period_though_runs_begin_late(workspace, monkeypatch, every, minutes):
    def is_due(at):
        monkeypatch.setattr(time, "time", lambda: at)
        context = dg.build_schedule_context(
            instance, resources={"workspace": workspace}, repository_def=defs.get_repository_def()
        )
        return bool(defs.resolve_schedule_def("recrawl_bfs").evaluate_tick(context).run_requests)

    tick = 1_800_000_000
    monkeypatch.setattr(time, "time", lambda: tick + 20)
    with serve_pages({"/": html("Home")}) as site, dg.instance_for_test() as instance:
        instance.add_dynamic_partitions("crawl", ["default"])
        sample(workspace, site.url, every=every)

        assert not is_due(tick + 60 * (minutes - 5) + 30)
        assert is_due(tick + 60 * minutes)
        assert is_due(tick - 30 * 86_400), "the run was made under a fast clock"
