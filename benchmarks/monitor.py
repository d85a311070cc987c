"""The monitor at scale: its pages, search and alerts while ``up`` polls, and its cost at rest.

``python -m benchmarks.monitor FOLDER [--feeds 50000] [--posts 5000000] [--turns 20]``

FOLDER is a workspace, which is filled and indexed the first time, and kept. It has 1,000 alerts.
Feeds fall due as under hourly polling. Each poll brings a post, and one feed in 100 fails. A post's
wait is counted from when its server sent it, which is before it is stored.
"""

import argparse
import json
import os
import random
import re
import selectors
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.utils import formatdate
from pathlib import Path

import numpy as np
import psutil
import requests
import sqlalchemy as sa

from benchmarks.monitor_workspace import HOSTS, TAGS, WORDS, fill
from nextpoll.monitor.rules import AlertKind, AlertRule
from nextpoll.times import DAY, HOUR, iso
from tests.support import free_port, is_listening, wait_until
from tests.support.http import Response, Server
from warehouse.monitor.alerts import save_alert
from warehouse.search.index import Patience, open_index
from warehouse.workspace import Workspace

PAGE_SECONDS, POST_SECONDS, IDLE_SHARE = 0.3, 10, 0.05
ALERTS, BEACONS = 1000, 15
_LONG_AGO = formatdate(time.time() - 90 * DAY)
_PLAN = sa.text(
    "UPDATE schedules SET next_poll_at = :at + feed_key * 7919 % :spread, "
    "planned_at = :at + feed_key * 7919 % :spread"
)


class World:
    """The feeds' servers and the webhook. Each of the ``beacons`` is put into one post."""

    def __init__(self) -> None:
        self.beacons, self.sent, self.told, self.polls = [], {}, {}, 0
        self._random = random.Random(0)

    def feed(self, request) -> Response:
        self.polls += 1
        if request.path.endswith("00"):
            return Response(status=404)
        words = [WORDS[int(len(WORDS) ** self._random.random()) - 1] for _ in range(40)]
        with suppress(IndexError):
            words[0] = beacon = self.beacons.pop()
            self.sent[beacon.split()[0]] = time.monotonic()
        return Response(
            f"<rss><channel><item><guid isPermaLink='false'>{time.time_ns()}</guid>"
            f"<title>{' '.join(words[:8])}</title><description>{' '.join(words[8:])}</description>"
            f"<pubDate>{formatdate()}</pubDate></item><item><guid isPermaLink='false'>first</guid>"
            f"<title>{request.path}</title><pubDate>{_LONG_AGO}</pubDate>"
            "</item></channel></rss>"
        )

    def hook(self, request) -> Response:
        for post in json.loads(request.body)["posts"]:
            self.told.setdefault(post["title"].split()[0], time.monotonic())
        return Response()


def rule(number: int) -> AlertRule:
    word, other = WORDS[300 + number * 7], WORDS[20 + number]
    query = (word, f'"{other} {word}"', f"{word} -{other}", f"{word[:5]}* {other}")[number % 4]
    kind = AlertKind.JUMP if number % 50 == 49 else AlertKind.MATCH
    if number >= ALERTS - 2:
        kind, query = (AlertKind.FAILING, AlertKind.SILENT)[number % 2], ""
    return AlertRule(kind, query, channel="NEXTPOLL_WEBHOOK_URL")


def prepare(workspace: Workspace, feeds: int, posts: int) -> int:
    """Return the port of the feeds."""
    if not (note := workspace.home / "port").exists():
        if (workspace.home / "warehouse.sqlite").exists():
            sys.exit(f"{workspace.home} is not this benchmark's. Name a new folder.")
        fill(workspace, feeds, posts, port := free_port())
        note.write_text(str(port))
    open_index(workspace, "default", Patience.WHOLE, print)
    with workspace.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM alerts")
        for number in range(ALERTS):
            save_alert(connection, "default", f"Alert {number}", rule(number), int(time.time()))
    plan(workspace, DAY)
    return int(note.read_text())


def plan(workspace: Workspace, in_seconds: int) -> None:
    with workspace.database.write() as connection:
        connection.execute(_PLAN, {"at": int(time.time()) + in_seconds, "spread": HOUR})


def pages(turn: int, options: argparse.Namespace, alert: int) -> dict[str, str]:
    common, usual, rare = WORDS[5 + turn], WORDS[200 + turn], WORDS[20_000 + turn]
    tag, then = f"tag=desk{turn % TAGS}", int(time.time()) - (turn % 90 + 5) * DAY
    sort = ("name", "posts", "last_poll", "next_poll", "added")[turn % 5]
    own = {
        "overview": "",
        "feeds": "/feeds",
        "feeds, sorted, far page": f"/feeds?sort={sort}&page={options.feeds // 100}",
        "feeds, searched": f"/feeds?q={common}",
        "feeds, by tag and state": f"/feeds?{tag}&state=active",
        "a feed": f"/feeds/{turn * 7919 % options.feeds + 1}",
        "posts": "/posts",
        "posts, far page": f"/posts?before={then << 28}",
        "posts, by tag": f"/posts?{tag}",
        "posts, of one day": f"/posts?since={iso(then)[:10]}&until={iso(then)[:10]}",
        "a post": f"/posts/{turn * 104_729 % options.posts + 1}",
        "search, rare word": f"/posts?q={rare}",
        "search, common word": f"/posts?q={common}",
        "search, 'the'": "/posts?q=the",
        "search, OR and NOT": f"/posts?q={usual} OR {rare} -{common}",
        "search, with a tag": f"/posts?q={common}&{tag}",
        "search, prefix": f"/posts?q={usual[:4]}*",
        "search, phrase": f'/posts?q="{common} {usual}"',
        "search, phrase with 'the'": f'/posts?q="the {usual}"',
        "search, 'of the'": '/posts?q="of the"',
        "search, as Atom": f"/posts.atom?q={usual}",
        "alerts": "/alerts",
        "an alert": f"/alerts/{alert + turn}",
    }
    return {name: f"/datasets/default{path}" for name, path in own.items()} | {
        "metrics": "/metrics"
    }


def cpu_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def measure_pages(url: str, web: psutil.Process, options: argparse.Namespace) -> bool:
    session, seconds = requests.Session(), defaultdict(list)
    first = re.search(r'"alert-(\d+)', session.get(f"{url}/datasets/default/alerts?q=Alert 0").text)
    for turn in range(options.turns + 1):
        for name, path in pages(turn, options, int(first[1])).items():
            wall, cpu = time.perf_counter(), cpu_seconds(web)
            session.get(url + path).raise_for_status()
            if turn:  # The first loads code and fills caches.
                seconds[name].append((time.perf_counter() - wall, cpu_seconds(web) - cpu))
    print(f"{'ms':28} median     p95  p95 CPU")
    for name, taken in seconds.items():
        (median, _), (wall, cpu) = np.percentile(taken, (50, 95), axis=0) * 1000
        print(f"{name:28}{median:7.0f}{wall:8.0f}{cpu:9.0f}")
    return all(np.percentile(each, 95, axis=0)[0] < PAGE_SECONDS for each in seconds.values())


def measure_posts(url: str, world: World) -> bool:
    found, told = [], []
    for number in range(BEACONS):
        beacon = f"beacon{time.time_ns()}"
        # The last alerts have rare words. One that is flooded sends only a summary now and then.
        world.beacons.append(f"{beacon} {rule(ALERTS - 4 - number * 4).query}")
        search = f"{url}/datasets/default/posts.atom?q={beacon}"
        wait_until(lambda: "<entry>" in requests.get(search).text, 600, 0.1)  # noqa: B023
        found.append(time.monotonic() - world.sent[beacon])
        told.append(wait_until(lambda: world.told.get(beacon), 600) - world.sent[beacon])  # noqa: B023
    for what, waits in (("searchable", found), ("at the webhook", told)):
        print(f"A post is {what} after {np.median(waits):.1f} s, and at most {max(waits):.1f} s.")
    return max(*found, *told) < POST_SECONDS


def measure_rest(up: psutil.Process, seconds: int) -> bool:
    def used() -> dict[str, float]:
        parts = {
            " ".join(child.cmdline()[3:5]): cpu_seconds(child, *child.children(recursive=True))
            for child in up.children()
        }
        return parts | {"up": cpu_seconds(up)}

    before = used()
    time.sleep(seconds)
    shares = {name: (total - before[name]) / seconds for name, total in used().items()}
    parts = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    print(f"At rest it takes {sum(shares.values()):.1%} of a core: {parts}.")
    return sum(shares.values()) < IDLE_SHARE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"feeds": 50_000, "posts": 5_000_000, "turns": 20, "rest": 120}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, world = parser.parse_args(), World()
    options.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as stack:
        workspace = stack.enter_context(closing(Workspace(options.folder.resolve())))
        port, ui_port = prepare(workspace, options.feeds, options.posts), free_port()
        hosts = [Server(world.feed, f"127.0.0.{n + 1}", port) for n in range(HOSTS)]
        stack.enter_context(serving(hosts))
        hook = stack.enter_context(Server(world.hook))
        up = subprocess.Popen(
            [sys.executable, "-m", "pipelines.cli", "up", "--port=0", f"--ui-port={ui_port}"],
            env=workspace.child_environment() | {"NEXTPOLL_WEBHOOK_URL": hook.url},
            stdout=subprocess.PIPE,
            stderr=stack.enter_context((options.folder / "up.log").open("w")),
            text=True,
        )
        stack.enter_context(up)
        stack.callback(up.terminate)
        url, process = re.search(r"http://[^/]+", up.stdout.readline())[0], psutil.Process(up.pid)
        wait_until(lambda: is_listening(ui_port), 900, 1)
        plan(workspace, 0)
        wait_until(lambda: world.told, 900, 1)
        [web] = (each for each in process.children() if "pipelines.monitor.web" in each.cmdline())
        started, polls = time.monotonic(), world.polls
        held = [measure_pages(url, web, options), measure_posts(url, world)]
        rate = (world.polls - polls) / (time.monotonic() - started)
        print(f"Meanwhile: {rate:.1f} polls a second, at a load of {os.getloadavg()[0]:.1f}.")
        plan(workspace, DAY)
        wait_until(lambda: is_quiet(world, hook), 900)
        held.append(measure_rest(process, options.rest))
    sys.exit(not all(held))


def is_quiet(world: World, hook: Server) -> bool:
    before = world.polls, len(hook.requests)
    time.sleep(10)
    return before == (world.polls, len(hook.requests))


@contextmanager
def serving(servers: list[Server]) -> Iterator[None]:
    """Accept for all the servers in one thread, since a thread for each would cost a core."""

    def accept() -> None:
        while not has_ended.is_set():
            for key, _ in selector.select(0.5):
                key.fileobj.handle_request()

    selector, has_ended = selectors.DefaultSelector(), threading.Event()
    for server in servers:
        selector.register(server, selectors.EVENT_READ)
    threading.Thread(target=accept, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


if __name__ == "__main__":
    main()
