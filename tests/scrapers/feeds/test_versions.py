"""Corrections and withdrawals, as the poller, a push and a rescan see them."""

import json
import time

import pytest

from nextpoll.posts import Post
from scrapers.platforms.adapter import Call, Kind, Page
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.registry import Adapters
from tests.support.collection import column, rows
from tests.support.http import Response, Server
from tests.support.newsroom import Paper
from tests.support.platforms import Clock
from tests.support.polling import poll, with_poller
from warehouse.datasets import add_feed
from warehouse.feeds.removal import delete_feeds, expire_text, remove_stale_copies
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.polling.schedules import make_all_due


@pytest.fixture
def paper(workspace):
    with Server(lambda request: paper.respond(request)) as site:
        paper = Paper(site.url).publish(12)
        with workspace.database.write() as connection:
            allow_hosts(connection, "default", ["127.0.0.1"])
            watch_urls(connection, "default", {f"{site.url}/feed": None}, 0)
        yield paper


def lines(cli, *arguments):
    return list(map(json.loads, cli(*arguments).out.splitlines()))


@pytest.mark.postgres
def test_edits_and_withdrawals_are_kept_streamed_and_expired(paper, workspace, cli):
    clock = Clock(time.time())

    def poll_later():
        clock.now += 60
        poll(workspace, clock, everything=True)

    poll_later()
    cursor = lines(cli, "stream", "--changes")[-1]["cursor"]
    edited, binned = paper.stories[1], paper.stories.pop(4)
    edited.teaser = "Five died."
    paper.publish(3)
    poll_later()
    edited.title = "Corrected"
    poll_later()

    versions = lines(cli, "export", "versions", "--format", "jsonl")
    assert [(v["post_id"], v["title"], v["text"]) for v in versions] == [
        ("10", "Harbour story 10 breaks", "Teaser 10. Read more"),
        ("10", "Harbour story 10 breaks", "Five died."),
        ("10", "Corrected", "Five died."),
    ]
    assert len({version["seen_at"] for version in versions}) == 3
    assert column(workspace, "SELECT title FROM posts WHERE post_id = '10'") == ["Corrected"]
    assert rows(workspace, "SELECT post_id, text FROM posts WHERE withdrawn_at > 0") == [
        ("7", binned.teaser)
    ]

    paper.stories.insert(7, binned)
    poll_later()
    events = lines(cli, "stream", "--changes", "--cursor", cursor)
    assert [(each["event"], each["post_id"]) for each in events] == [
        *(("post", "12"), ("post", "13"), ("post", "14")),
        *(("edited", "10"), ("withdrawn", "7"), ("edited", "10"), ("restored", "7")),
    ]
    assert events[3]["title"] == "Harbour story 10 breaks"
    assert lines(cli, "stream", "--changes", "--cursor", events[4]["cursor"]) == events[5:]
    assert len(lines(cli, "stream")) == 13

    expire_text(workspace, "default", clock.now + 1, copies=[])
    edited.title = "Corrected again"
    paper.stories.remove(edited)
    poll_later()
    paper.stories.insert(4, edited)
    poll_later()
    assert "Corrected" not in cli("stream", "--changes").out + cli("export", "versions").out


def test_a_changing_counter_makes_no_version_in_100_polls(paper, workspace):
    clock = Clock(time.time())

    async def work(poller):
        for n in range(100):
            paper.footer = f"<p>{7 * n} comments</p><p>Lukukertoja {n}</p><p>Ad: Buy {'x' * n}</p>"
            paper.query = f"?utm_campaign={n}"
            with workspace.database.write() as connection:
                make_all_due(connection, "default", int(clock()))
            await poller.poll()

    assert with_poller(workspace, clock, work)["polled"] == 100
    assert rows(workspace, "SELECT * FROM post_changes") == []
    assert column(workspace, "SELECT count(*) FROM posts") == [10]


def test_a_feed_can_say_that_an_entry_is_deleted(paper, workspace):
    poll(workspace, Clock(time.time()))
    paper.respond = lambda _: Response(
        '<feed xmlns:d="http://purl.org/atompub/tombstones/1.0"><d:deleted-entry ref="2"/></feed>'
    )
    poll(workspace, Clock(time.time()), everything=True)

    assert column(workspace, "SELECT post_id FROM posts WHERE withdrawn_at > 0") == ["2"]


def test_the_text_of_a_post_deleted_on_x_goes_with_its_versions_and_copies(workspace):
    def store(*texts, **options):
        page = Page(posts=[Post(text[0], int(text[0]), text=text) for text in texts])
        with workspace.database.write() as connection, Ingest(connection, "default", 9) as ingest:
            key = add_feed(connection, "default", "x:1", platform="x", source="1", now=0)
            adapter = Adapters(workspace).get("x")
            ingest.store_page(key, adapter, page, Call(Kind.TIMELINE, "1"), 0, **options)

    store("5 e", "4 d", "3 c", "2 b", "1 a", is_newest=True)
    store("5 e", "4 dd", "3 c", "2 bb", "1 a", is_newest=True)
    store("4 as an old response had it", reread=True)
    assert column(workspace, "SELECT text FROM posts WHERE post_id = '4'") == ["4 dd"]
    workspace.artifacts.write_bytes("posts/default.parquet", b"4 dd")
    store("5 e", "2 bb", "1 a")  # A rescan.
    store("5 e", "2 bb", "1 a", is_newest=True)
    remove_stale_copies(workspace, "default", copies=["posts"])

    gone = rows(workspace, "SELECT post_id, text FROM posts WHERE withdrawn_at > 0 ORDER BY 1")
    assert gone == [("3", None), ("4", None)]
    assert sorted(column(workspace, "SELECT text FROM post_versions")) == ["2 b", "2 bb"]
    assert not list(workspace.home.glob("artifacts/posts/*"))
    delete_feeds(workspace, "default", ["x:1"], ["2"], copies=[])
    assert rows(workspace, "SELECT * FROM post_versions") == []
    store("5 e", "4 back again", "2 bb", "1 a", is_newest=True)
    assert column(workspace, "SELECT post_ids FROM newest_pages") == ['["5","4","1"]']
    assert column(workspace, "SELECT text FROM posts WHERE post_id = '4'") == ["4 back again"]


def test_a_rescan_sees_edits_and_withdrawals_too(paper, workspace, cli):
    cli("collect", "--delay", 0)
    paper.stories[0].teaser = "Five died."
    del paper.stories[3]
    cli("collect", "--rescan", "--delay", 0)

    assert column(workspace, "SELECT text FROM post_versions")[1:] == ["Five died."]
    assert column(workspace, "SELECT post_id FROM posts WHERE withdrawn_at > 0") == ["8"]
