"""Holds, as the poller, the collector and any other spider share them; and fair time-outs."""

import asyncio
import time

import pytest

from nextpoll.holds import Hold
from nextpoll.times import DAY, HOUR
from scrapers.fetching.errors import HeldError
from tests.support.blogs import Blog, Blogs
from tests.support.collection import collect, sign_in, stored_ids, watch
from tests.support.http import Response, Server
from tests.support.platforms import DOUBLES, Clock, account
from tests.support.polling import configure, poll
from tests.support.spiders import with_spider
from warehouse.polling.health import read_health
from warehouse.servers import save_hold

REFUSAL = Response(status=429, headers={"Retry-After": HOUR})


def fetch(workspace, url):
    async def work(spider):
        try:
            return (await spider.fetch(url)).status
        except HeldError as error:
            return error.hold

    return with_spider(workspace, work)


@pytest.mark.postgres
@pytest.mark.parametrize("first", ["poll", "collect", "fetch"])
def test_whoever_is_told_to_wait_tells_the_others(workspace, first):
    clock = Clock(int(time.time()))
    with Blogs({"blog": Blog([], answer=REFUSAL)}).watched_in(workspace) as server:
        ways = {
            "poll": lambda: poll(workspace, clock, everything=True),
            "collect": lambda: collect(workspace, clock),
            "fetch": lambda: fetch(workspace, server.address("blog")),
        }
        for way in (first, *ways):
            ways[way]()

    assert len(server.requests) == 1


def test_a_short_hold_is_waited_out_and_holds_no_other_server(workspace):
    answers, arrivals = [Response(), Response(status=503, headers={"Retry-After": 1})], {}

    def respond(request):
        arrivals[request.path] = time.time()
        return Response() if request.path == "/other" else answers.pop()

    async def work(spider):
        await spider.fetch(f"{busy.url}/first")
        return await asyncio.gather(*map(spider.fetch, (f"{busy.url}/again", f"{other.url}/other")))

    with Server(respond) as busy, Server(respond) as other:
        assert [response.status for response in with_spider(workspace, work)] == [200, 200]

    assert list(arrivals) == ["/first", "/other", "/again"]
    assert arrivals["/again"] >= arrivals["/first"] + 1


def test_a_hold_from_a_fast_clock_keeps_its_length_but_not_its_date(workspace):
    with Server(lambda _: Response()) as server:
        name, ahead = server.url.removeprefix("http://"), int(time.time()) + 30 * DAY
        with workspace.database.write() as connection:
            save_hold(connection, Hold(name, ahead + HOUR, "it asked", firm=True, set_at=ahead))
        hold = fetch(workspace, server.url)

    assert hold.held_until - hold.set_at == HOUR and hold.set_at <= time.time()


def test_one_pollers_missing_credential_holds_nobody_else(workspace, monkeypatch):
    clock = Clock()
    with DOUBLES["x"]([account(2, posts=1)], clock) as double:
        watch(workspace, double)
        poll(workspace, clock)
        assert not double.requests
        sign_in(monkeypatch, double)
        poll(workspace, clock)

    assert len(stored_ids(workspace)) == 1


def test_time_in_which_we_were_busy_is_not_held_against_a_server(workspace):
    configure(workspace, "[fetching]\ntimeout_seconds = 1")

    async def work(spider):
        fetching = asyncio.create_task(spider.fetch(server.url))
        while not server.requests:
            await asyncio.sleep(0.001)
        time.sleep(1.5)
        return (await fetching).status

    with Server(lambda _: time.sleep(1.6) or Response()) as server:
        assert with_spider(workspace, work) == 200


def test_two_refusals_in_a_row_hold_the_server_across_runs_and_status_shows_both(workspace):
    clock, blogs = Clock(int(time.time())), {}
    with Blogs(blogs) as server:
        for name in "abc":
            blogs[name] = Blog([], answer=REFUSAL)
            server.watched_in(workspace)
            poll(workspace, clock)
            [held] = read_health(workspace, "default", clock.now).held_servers
            assert held.resumes_at == clock.now + HOUR

    assert [request.path for request in server.requests] == ["/a", "/b"]
