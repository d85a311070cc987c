"""The live part of a stored workspace: blogs that its poller follows, and can go on following.

Their addresses are stored, so the servers have fixed ones. The maker of a release's workspace runs
this with that release's code.
"""

from contextlib import contextmanager
from threading import Event

import numpy as np

from nextpoll.times import DAY, HOUR
from tests.support.blogs import Blog
from tests.support.collection import column
from tests.support.histories import feed_times
from tests.support.http import Response, Server
from tests.support.polling import configure, poll, poll_times, with_poller

PORT = 18014
STEADY_HOST, BUSY_HOST = "127.0.0.14", "127.0.0.15"
# Each steady blog is named after its policy. The plan chooses for the last.
POLICIES = ("forecast", "nutch", "stormcrawler", "mavsync", "indhist-0.6-ttl-0.3", "sqrt-hourly")
STEADY = (*POLICIES, "planned")
BUSY = ("busy", "neighbour")
HOLD_SECONDS = 5 * HOUR
_DAYS_FOLLOWED = 3


def address(name):
    return f"http://{BUSY_HOST if name in BUSY else STEADY_HOST}:{PORT}/{name}"


def post_times(now):
    """Each steady blog has two weeks of posts before ``now``, and one after."""
    random = np.random.default_rng(1)
    times = {name: feed_times(random, 90, per_day=4) for name in STEADY}
    times = {name: (each - each[60] + now + HOUR).tolist() for name, each in times.items()}
    past = list(range(now - 50 * DAY, now - DAY, DAY))
    return {**times, "busy": past[-10:], "neighbour": past[-10:], "archive": past}


@contextmanager
def serving(times, clock):
    """Yield the blogs by name, and the list of requests that they get."""
    blogs = {name: Blog(each, window=10, paging="wordpress") for name, each in times.items()}
    requests = []

    def respond(request):
        requests.append(request)
        return blogs[request.path[1:]].respond(request, clock())

    with Server(respond, STEADY_HOST, PORT), Server(respond, BUSY_HOST, PORT):
        yield blogs, requests


def follow(workspace, clock, end):
    """Jump from each due time to the next until ``end``, past feeds whose server is held."""

    async def work(poller):
        while clock.now <= end:
            await poller.poll()
            query = f"SELECT min(next_poll_at) FROM schedules WHERE next_poll_at > {clock.now}"
            (clock.now,) = column(workspace, query)
        clock.now = end

    with_poller(workspace, clock, work)


def unserved_feeds(workspace):
    """Return the ids of the other feeds, whose servers are gone."""
    feed_ids = column(workspace, "SELECT feed_id FROM feeds WHERE dataset = 'default'")
    return [feed_id for feed_id in feed_ids if f":{PORT}/" not in feed_id]


def poll_until_interrupted(cli, workspace, blogs, clock):
    """Follow the blogs for days. Then "busy" has 35 new posts, and its server says to wait."""
    # At a fixed price, a feed's polls do not depend on the order in which answers arrive.
    configure(workspace, "[polling]\nhold_budget = false\n")
    for policy in POLICIES:
        cli("override", address(policy), "--policy", policy)
    cli("override", address("busy"), "--interval", "6h")
    follow(workspace, clock, clock.now + _DAYS_FOLLOWED * DAY)

    busy = blogs["busy"]
    busy.times += range(int(clock.now), int(clock.now) + 35)
    refusal, refused = Response(status=429, headers={"Retry-After": HOLD_SECONDS}), Event()

    def until_the_third_page(request):
        if request.query.get("paged") != "3":
            return busy.feed(request, clock.now)
        refused.set()
        return refusal

    def after_it(request):
        refused.wait(60)
        return refusal

    busy.answer, blogs["neighbour"].answer = until_the_third_page, after_it
    clock.now += HOUR
    poll(workspace, clock, everything=True)
    assert column(workspace, "SELECT server FROM server_holds")
    busy.answer = blogs["neighbour"].answer = None


def next_polls(workspace, clock, start):
    """Follow the blogs for days from ``start``, and return when each steady one was polled."""
    follow(workspace, clock, start + _DAYS_FOLLOWED * DAY)
    polled = poll_times(workspace)
    return {name: [at for at in polled[name] if at > start] for name in STEADY}
