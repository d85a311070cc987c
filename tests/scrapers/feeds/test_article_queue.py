"""The queue of articles, and the spider that works through it."""

import time
from collections import Counter
from types import SimpleNamespace

import psutil
import pytest

from assets import articles as asset
from nextpoll.options import FetchOptions
from scrapers.articles import spider
from scrapers.articles.options import ArticleArguments
from tests.support import wait_until
from tests.support.collection import column, rows
from tests.support.http import Response, Server
from tests.support.newsroom import HTML, Paper
from tests.support.platforms import Clock
from tests.support.polling import poll, set_schedule
from tests.support.spiders import run_here
from warehouse.feeds import articles
from warehouse.feeds.choices import Choices, apply_choices
from warehouse.feeds.removal import expire_text
from warehouse.feeds.web import watch_urls
from warehouse.holders import this_process
from warehouse.hosts import allow_hosts
from warehouse.polling.pollers import renew_leases
from warehouse.tables.feeds import articles as article_rows
from warehouse.tables.posts import posts

REASONS = "SELECT post_id, state, reason FROM articles JOIN posts ON key = post_key"
TEXTS = "SELECT post_id FROM posts WHERE full_text IS NOT NULL ORDER BY 1"


@pytest.fixture
def site(workspace):
    def respond(request):
        is_robots = request.path == "/robots.txt"
        return (
            Response("User-agent: *\nDisallow: /*-1$") if is_robots else site.paper.respond(request)
        )

    with Server(respond) as site:
        site.paper = Paper(site.url).publish(1)
        with workspace.database.write() as connection:
            allow_hosts(connection, "default", ["127.0.0.1"])
            watch_urls(connection, "default", {f"{site.url}/feed": None}, 0)
            apply_choices(connection, "default", {1: Choices(full_text=True)})
        yield site


def fetch(workspace):
    return run_here(workspace, spider.ArticleSpider, ArticleArguments(dataset="default", delay=0))


def write(workspace, work, *arguments):
    with workspace.database.write() as connection:
        return work(connection, "default", *arguments)


@pytest.mark.postgres
def test_each_page_is_fetched_once_and_one_without_text_says_why(workspace, site):
    stories = site.paper.publish(6).stories[::-1]
    stories[2].answer = Response(status=302, headers={"Location": site.paper.address(stories[1])})
    stories[3].answer = Response(status=402)
    stories[4].answer = Response(status=500)
    stories[5].answer = Response(b" " * 50_000_000, headers=HTML)
    stories[6].answer = Response(status=302, headers={"Location": site.url.replace(".1:", ".2:")})
    poll(workspace, Clock(time.time()))

    assert fetch(workspace) == {"stored": 1, "left": 5, "waiting": 1, "requests": 6}
    assert not any(fetch(workspace).values())

    said = {int(post_id): f"{state}: {why}" for post_id, state, why in rows(workspace, REASONS)}
    assert said[1] == said[2] == "left: robots.txt disallows it"
    assert said[3] == "left: it is behind a paywall"
    assert said[4] == "waiting: the server answered 500"
    assert said[5] == "left: the response is larger than the limit of 10 MB"
    assert said[6].startswith("left: 127.0.0.2 has a private address")
    asked = Counter(request.path[-1] for request in site.requests if "story" in request.path)
    assert asked == dict.fromkeys("023456", 1)
    assert column(workspace, "SELECT text FROM posts ORDER BY key") == [s.teaser for s in stories]
    assert column(workspace, "SELECT count(*) FROM poll_log") == [1]

    stories[4].answer = None
    write(workspace, articles.queue_again, int(time.time()))
    fetch(workspace)
    assert column(workspace, TEXTS) == ["0", "4"]

    expire_text(workspace, "default", time.time() + 1, copies=[])
    write(workspace, articles.queue_again, int(time.time()))
    write(workspace, articles.queue_earlier, 0, int(time.time()))
    assert not any(fetch(workspace).values()) and not column(workspace, TEXTS)


def test_articles_give_way_to_a_poll_and_are_taken_from_a_dead_holder(workspace, site, monkeypatch):
    monkeypatch.setattr(spider, "_GIVING_WAY_SECONDS", 0)
    poll(workspace, Clock(time.time()))
    now, dead = int(time.time()), f"{this_process().rsplit(':', 2)[0]}:1:-99"
    assert write(workspace, articles.claim, {site.url[7:]: 1}, dead, now)
    write(workspace, renew_leases, this_process(), now)

    set_schedule(workspace, f"{site.url}/feed", next_poll_at=now + 1)
    assert fetch(workspace)["requests"] == 0
    set_schedule(workspace, f"{site.url}/feed", next_poll_at=now + 300)
    assert fetch(workspace)["stored"] == 1


def test_a_refusal_keeps_articles_from_the_server_but_no_poll(workspace, site):
    for story in site.paper.publish(9).stories:
        story.answer = Response(status=429, headers={"Retry-After": 600})
    poll(workspace, Clock(time.time()))
    arguments = ArticleArguments(dataset="default", delay=0.001)

    assert run_here(workspace, spider.ArticleSpider, arguments)["requests"] == 1
    assert not write(workspace, articles.has_due_articles, int(time.time()))
    assert poll(workspace, Clock(time.time()), everything=True)["polled"] == 1


def test_a_poller_that_keeps_running_has_its_articles_fetched_meanwhile(
    workspace, site, monkeypatch
):
    monkeypatch.setattr(asset, "_STOPPING_SECONDS", 60)
    poll(workspace, Clock(time.time()))
    events = []
    context = SimpleNamespace(partition_key="default", log_event=events.append)

    with asset.articles_meanwhile(context, workspace, FetchOptions(delay=0)):
        wait_until(lambda: column(workspace, TEXTS) == ["0"])
        site.paper.publish(2)
        poll(workspace, Clock(time.time()), everything=True)
        wait_until(lambda: column(workspace, TEXTS) == ["0", "2"])

    assert [event.metadata["stored"].value for event in events] == [2]
    assert not [
        child for child in psutil.Process().children() if "fetching.child" in str(child.cmdline())
    ]


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("published_at", "first_seen_at", "queued"),
    [(9000, 500, 0), (-1, 2000, 1), (None, 2000, 1), (500, 2000, 0), (1500, 2000, 1)],
)
def test_earlier_posts_are_chosen_by_their_effective_time(
    workspace, site, published_at, first_seen_at, queued
):
    poll(workspace, Clock(time.time()))
    with workspace.database.write() as connection:
        connection.execute(article_rows.delete())
        dated = posts.update().values(published_at=published_at, first_seen_at=first_seen_at)
        connection.execute(dated)

    assert write(workspace, articles.queue_earlier, 1000, 3000) == queued
