"""One round of the poller on loopback, against the ``reader`` library.

``python -m benchmarks.polling [--feeds 50000] [--sample 500] [--hosts 250]``

Each feed has 20 items with 500 characters of HTML. The first round stores them all; the second
finds that nothing changed. ``reader`` gets a sample, and its better of 1 and 8 workers counts.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import psutil

from scrapers.fetching.guard import server_of
from scrapers.polling.backlog import Backlog
from tests.support import free_port, is_listening, wait_until
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.polling import schedules
from warehouse.workspace import Workspace

ITEMS = 20
_TEXT = "<p>The council <a href='/more'>met</a> on Tuesday &amp; voted on the new budget.</p>" * 6
_READER = """
import json, os, sys, time
os.environ["READER_NO_VENDORED_FEEDPARSER"] = "1"  # Its own copy needs a module that is gone.
import reader
urls, workers, path = json.load(open(sys.argv[1])), int(sys.argv[2]), sys.argv[3]
store = reader.make_reader(path)
for url in urls:
    store.add_feed(url)
for _ in range(2):
    wall, cpu = time.perf_counter(), time.process_time()
    store.update_feeds(workers=workers, scheduled=False)
    print(time.perf_counter() - wall, time.process_time() - cpu, store.get_entry_counts().total)
"""


def serve(port: int, hosts: int) -> None:
    """As little work as a server can do, since it shares the machine."""
    items = "".join(
        f"<item><title>Post {n} of NAME</title><link>https://example.org/NAME/{n}</link>"
        f"<guid isPermaLink='false'>NAME-{n}</guid>"
        f"<pubDate>{formatdate(time.time() - (n + 1) * 30_000, usegmt=True)}</pubDate>"
        f"<description><![CDATA[{_TEXT}]]></description></item>"
        for n in range(ITEMS)
    )
    feed = f'<rss version="2.0"><channel><title>NAME</title>{items}</channel></rss>'.encode()
    head = b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Type: text/xml\r\nContent-Length: %d\r\n\r\n'

    class Answering(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, request):
            if b"if-none-match" in request.lower():
                self.transport.write(b'HTTP/1.1 304 Not Modified\r\nETag: "1"\r\n\r\n')
            else:
                body = feed.replace(b"NAME", request.split(b" ", 2)[1][1:])
                self.transport.write(head % len(body) + body)

    async def run() -> None:
        addresses = [f"127.0.0.{n + 1}" for n in range(hosts)]
        server = await asyncio.get_running_loop().create_server(Answering, addresses, port)
        await server.serve_forever()

    asyncio.run(run())


def watching(home: Path, urls: list[str]) -> Workspace:
    home.mkdir()
    workspace = Workspace(home)
    with workspace.database.write() as connection:
        allow_hosts(connection, "default", ["127.0.0.0/24"])
        watch_urls(connection, "default", dict.fromkeys(urls), 0)
    return workspace


def one_round(workspace: Workspace) -> tuple[float, float, float, str]:
    """Wall and CPU seconds of the whole command, the peak MB of its processes, and its output."""
    command = [sys.executable, "-P", "-m", "pipelines.cli", "poll", "--once", "--all", "--delay=0"]
    started, before, peak = time.perf_counter(), os.times(), 0
    with psutil.Popen(
        command, env=workspace.child_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.2)
        said = process.stdout.read().strip()
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - started, cpu, peak / 2**20, said


def reader_rounds(folder: Path, urls: list[str], workers: int) -> list[tuple[float, float]]:
    """Feeds per second of wall and of CPU time, in both rounds, without its start-up."""
    (folder / "urls.json").write_text(json.dumps(urls))
    arguments = [folder / "urls.json", str(workers), folder / f"reader-{workers}.sqlite"]
    lines = subprocess.check_output([sys.executable, "-c", _READER, *arguments], text=True)
    rounds = [tuple(map(float, line.split())) for line in lines.splitlines()]
    assert all(entries == ITEMS * len(urls) for *_, entries in rounds)
    return [(len(urls) / wall, len(urls) / cpu) for wall, cpu, _ in rounds]


def batch_seconds(workspace: Workspace) -> float:
    """The CPU time to choose and claim a batch, which is then given back."""
    with workspace.database.write() as connection:
        started = time.process_time()
        keys = Backlog("default", delay=0).choose(connection, ["web"], 1, {}, [])
        batch = schedules.claim(connection, keys, "benchmark", 1)
        spent = time.process_time() - started
        assert batch
        schedules.save(connection, (replace(feed.schedule, holder=None) for feed in batch))
    return spent


def compare_batches(folder: Path, urls: list[str]) -> None:
    """With all feeds due. The two sizes take turns, so that both meet the same load."""
    counts = (len(urls) // 10, len(urls))
    workspaces = [watching(folder / f"batch-{count}", urls[:count]) for count in counts]
    for workspace in workspaces:
        with workspace.database.write() as connection:
            schedules.enrol(connection, "default", 0, server_of)
    turns = [list(map(batch_seconds, workspaces)) for _ in range(50)]
    for count, times in zip(counts, zip(*turns, strict=True), strict=True):
        print(f"choosing a batch among {count:,} feeds: {1000 * statistics.median(times):.1f} ms")


def measure(folder: Path, urls: list[str], sample: int) -> None:
    one_round(watching(folder / "warm-up", urls[:1]))  # Compiles the policy, once per installation.
    peers = [reader_rounds(folder, urls[:sample], workers) for workers in (1, 8)]
    workspace = watching(folder / "home", urls)
    for name, rates in zip(("first round", "unchanged"), zip(*peers, strict=True), strict=True):
        wall, cpu, peak, said = one_round(workspace)
        print(f"{name}: {said} {wall:.0f} s wall, {cpu:.0f} s CPU, peak {peak:,.0f} MB")
        for unit, seconds, theirs in zip(
            ("wall", "CPU"), (wall, cpu), zip(*rates, strict=True), strict=True
        ):
            ours, best = len(urls) / seconds, max(theirs)
            print(f"  feeds per {unit} second: {ours:,.0f}, reader {best:,.0f}: {ours / best:.1f}x")
    compare_batches(folder, urls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--feeds", 50_000), ("--sample", 500), ("--hosts", 250)):
        parser.add_argument(option, type=int, default=default)
    options, port = parser.parse_args(), free_port()
    urls = [f"http://127.0.0.{n % options.hosts + 1}:{port}/f{n}" for n in range(options.feeds)]
    server = multiprocessing.Process(target=serve, args=(port, options.hosts), daemon=True)
    server.start()
    try:
        wait_until(lambda: is_listening(port))
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), urls, options.sample)
    finally:
        server.kill()


if __name__ == "__main__":
    main()
