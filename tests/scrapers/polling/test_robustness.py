import contextlib
import random
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from nextpoll.times import DAY, HOUR
from tests.support import kill_group, wait_until
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column
from tests.support.platforms import Clock
from tests.support.polling import configure, follow, poll, schedule_of, stored
from warehouse import database
from warehouse.holders import is_dead

HEADLESS = """# May be forked.
from scrapers.fetching.process import run_spider
from scrapers.polling.settings import PollArguments
from warehouse.workspace import Workspace
arguments = PollArguments(dataset="default", delay={delay})
run_spider(Workspace.from_environment(), "scrapers.polling.poller:PollSpider", arguments)
"""


@contextlib.contextmanager
def poller_process(delay=0):
    command = [sys.executable, "-c", HEADLESS.format(delay=delay)]
    process = subprocess.Popen(command, process_group=0)
    try:
        yield process
    finally:
        kill_group(process)


def bursting(workspace, count):
    """Blogs that were polled long ago, and have since published four pages each."""
    start = int(time.time()) - 30 * DAY
    clock = Clock(start + 3)
    blogs = {str(n): Blog(list(range(start, start + 20)), 5, "wordpress") for n in range(count)}
    return Blogs(blogs, clock).watched_in(workspace), clock


def test_kills_lose_and_double_nothing_and_the_next_run_takes_over(workspace):
    server, clock = bursting(workspace, 40)
    respond, chance = server.respond, random.Random(0)
    with server:
        poll(workspace, clock)
        clock.now = time.time()
        for _ in range(3):
            fatal, reached = len(server.requests) + chance.randrange(10, 50), threading.Event()

            def stall(request, fatal=fatal, reached=reached):
                if len(server.requests) < fatal:
                    return respond(request)
                reached.set()
                return time.sleep(2)

            server.respond = stall
            with poller_process():
                assert reached.wait(300)
            [holder] = column(workspace, "SELECT holder FROM pollers")
            wait_until(lambda holder=holder: is_dead(holder))
            assert holder in column(workspace, "SELECT holder FROM schedules")
        server.respond = respond
        poll(workspace, time.time)

    assert stored(workspace) == {name: list(range(20)) for name in server.blogs}
    assert column(workspace, "SELECT count(*) FROM gaps") == [0]


@pytest.mark.postgres
def test_two_pollers_share_the_feeds_and_the_delay(workspace):
    configure(workspace, "[fetching]\ntimeout_seconds = 300")
    server, _ = bursting(workspace, 140)
    respond, arrivals, both = server.respond, [], threading.Event()

    def once_both_are_at_work(request):
        both.wait(300)
        arrivals.append(time.monotonic())
        return respond(request)

    server.respond = once_both_are_at_work
    with server, poller_process(0.02) as first, poller_process(0.02) as second:
        wait_until(lambda: len(server.requests) == 2, seconds=300)
        both.set()
        assert (first.wait(), second.wait()) == (0, 0)

    assert set(Counter(request.path for request in server.requests).values()) == {1}
    assert stored(workspace) == {name: [0, 1, 2] for name in server.blogs}
    assert arrivals[-1] - arrivals[0] >= 0.02 * (len(arrivals) - 3)


def test_a_locked_warehouse_is_waited_for(workspace, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT_SECONDS", 0.05)
    server, clock = bursting(workspace, 3)
    respond, first = server.respond, threading.Lock()
    lock = sqlite3.connect(workspace.home / "warehouse.sqlite", check_same_thread=False)

    def lock_for_a_while(request):
        if first.acquire(blocking=False):
            lock.execute("BEGIN EXCLUSIVE")
            threading.Timer(0.5, lock.close).start()
        return respond(request)

    server.respond = lock_for_a_while
    with server:
        assert poll(workspace, clock)["failed"] == 0

    assert stored(workspace) == {name: [0, 1, 2] for name in server.blogs}
    assert len(server.requests) == 3


def test_downtime_is_not_made_up_for_with_a_burst(workspace, clock):
    times = list(range(clock.now - 9 * DAY, clock.now + 9 * DAY, 5 * HOUR))
    with Blogs({str(n): Blog(times) for n in range(4)}, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, clock.now + 3 * DAY)
        clock.now += 2 * DAY
        assert poll(workspace, clock)["requests"] == 4
        assert follow(workspace, clock, clock.now + DAY)["requests"] <= 4 * 6 * 1.25

    assert stored(workspace)["0"] == list(range(len(stored(workspace)["0"])))


def test_a_server_that_hangs_holds_up_no_other(workspace, clock):
    configure(workspace, "[fetching]\ntimeout_seconds = 300")
    done_meanwhile, released = [], threading.Event()

    def hang(_request):
        released.wait(300)

    def watch_the_others():
        try:
            done_meanwhile.append(wait_until(lambda: len(stored(workspace)) == 20))
        finally:
            released.set()

    hanging = Blogs({f"h{n}": Blog([], answer=hang) for n in range(300)}).watched_in(workspace)
    healthy = Blogs({str(n): Blog([10**9]) for n in range(20)}).watched_in(workspace)
    with hanging, healthy:
        threading.Thread(target=watch_the_others).start()
        poll(workspace, clock)

    assert done_meanwhile == [True]


def test_a_server_that_never_answers_is_given_a_rest(workspace, clock):
    configure(workspace, "[fetching]\ntimeout_seconds = 0.1")
    silent = Blog([], answer=lambda _: time.sleep(60))
    with Blogs({f"h{n}": silent for n in range(100)}) as server:
        server.watched_in(workspace)
        assert poll(workspace, clock)["failed"] <= 20

    assert schedule_of(workspace, "h99").failures == 0
    assert column(workspace, "SELECT reason FROM server_holds") == ["it does not answer"]
