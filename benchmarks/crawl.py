"""The crawl base: its speed, its growth with size, and resuming after ``kill -9``.

python -m benchmarks.crawl [speed] [growth] [resume] [--share /usr/share]

``speed`` and ``resume`` need Debian's postgresql-doc-15, python3.11-doc, debian-handbook and
debian-reference-de. This process serves the pages on loopback, and each crawl has its own.
"""

import argparse
import asyncio
import contextlib
import json
import mimetypes
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

MANUALS = {
    "PostgreSQL": ("doc/postgresql-doc-15/html", "index.html"),
    "Python": ("doc/python3.11/html", "index.html"),
    "Handbook": ("doc/debian-handbook/html/en-US", "index.html"),
    "Reference": ("debian-reference", "index.de.html"),
}
WORDS = [f"word{number}" for number in range(5000)]


class Measure(NamedTuple):
    pages: int
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self):
        return (
            f"{self.pages:7,} pages {self.pages / self.seconds:6.0f}/s "
            f"{self.pages / self.cpu_seconds:6.0f}/CPU-s {self.peak_megabytes:5.0f} MB"
        )


@contextlib.contextmanager
def serving(answer):
    """A server light enough not to be what is measured. Yields its URL and the paths asked for."""
    asked = []

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.received = transport, b""

        def data_received(self, data):
            *requests, self.received = (self.received + data).split(b"\r\n\r\n")
            for request in requests:
                asked.append(request.split(b" ", 2)[1].decode())
                content_type, body = answer(asked[-1]) or ("text/plain", b"")
                head = (
                    f"HTTP/1.1 {'200 OK' if body else '404 Not Found'}\r\n"
                    f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
                )
                self.transport.write(head.encode() + body)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Connection, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", asked
    loop.call_soon_threadsafe(loop.stop)


def files_of(folder):
    def answer(target):
        path = folder / unquote(target.partition("?")[0]).lstrip("/")
        return (mimetypes.guess_type(path)[0], path.read_bytes()) if path.is_file() else None

    return answer


def generated(size):
    """A tree with ten children a page, and ten more links a page that lead anywhere."""

    def answer(target):
        if not (found := re.fullmatch(r"/page/(\d+)", target)):
            return None
        number = int(found[1])
        rng = random.Random(number)
        children = range(10 * number + 1, min(10 * number + 11, size))
        targets = [*children, *(rng.randrange(size) for _ in range(10))]
        links = "".join(f'<li><a href="/page/{each}">Page {each}</a>' for each in targets)
        text = " ".join(rng.choices(WORDS, k=300))
        page = f'<title>Page {number}</title><meta name="author" content="A"><p>{text}<ul>{links}'
        return "text/html", page.encode()

    return answer


def timed(crawl):
    """Call it in a crawl's own process, once the imports are done."""
    started, cpu = time.perf_counter(), time.process_time()
    pages = crawl()
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Measure(
        pages, time.perf_counter() - started, time.process_time() - cpu, int(peak[1]) / 1024
    )


def crawl_with_nextpoll(seed):
    import logging

    from scrapers.crawling.arguments import SampleArguments
    from scrapers.crawling.breadth_first import BreadthFirstSpider
    from scrapers.fetching import child
    from warehouse.workspace import Workspace

    logging.disable()
    with tempfile.TemporaryDirectory() as home:
        workspace = Workspace(Path(home))
        _ = workspace.database
        arguments = SampleArguments(name="benchmark", seeds=[seed], delay=0)
        crawl = child.run(workspace, BreadthFirstSpider, arguments, lambda *_: None)
        return timed(lambda: asyncio.run(crawl)["outcomes"]["ok"])


def crawl_with_stock_scrapy(seed):
    import scrapy.core.downloader.handlers.http11  # noqa: F401
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    class Stock(CrawlSpider):
        name = "stock"
        start_urls = (seed,)
        rules = (Rule(LinkExtractor(allow=f"^{re.escape(urljoin(seed, '/'))}")),)

    process = AsyncCrawlerProcess(
        {
            "LOG_ENABLED": False,
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "COOKIES_ENABLED": False,
            "DOWNLOAD_DELAY": 0,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        }
    )
    crawler = process.create_crawler(Stock)

    def crawl():
        process.crawl(crawler)
        process.start()
        return crawler.stats.get_value("downloader/response_status_count/200")

    return timed(crawl)


def measured(crawl, seed):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(crawl, seed).result()


def speed(share):
    crawlers = {"stock": crawl_with_stock_scrapy, "nextpoll": crawl_with_nextpoll}
    measures = {name: [] for name in crawlers}
    for manual, (folder, start) in MANUALS.items():
        with serving(files_of(share / folder)) as (url, _):
            for name, crawl in crawlers.items():
                measures[name].append(measured(crawl, url + start))
                print(f"{manual:11} {name:9} {measures[name][-1]}", flush=True)
    stock, ours = (Measure(*map(sum, zip(*each, strict=True))) for each in measures.values())
    print(f"All manuals: {rates(ours, stock)} of stock Scrapy's. The target is 1.5 times.")


def rates(measure, baseline):
    pages = measure.pages / baseline.pages
    return (
        f"{pages * baseline.seconds / measure.seconds:.2f} times the pages per second and "
        f"{pages * baseline.cpu_seconds / measure.cpu_seconds:.2f} times the pages per CPU second"
    )


def growth(_share):
    measures = []
    for size in (10_000, 100_000):
        with serving(generated(size)) as (url, _):
            measures.append(measured(crawl_with_nextpoll, f"{url}page/0"))
        print(f"Generated {measures[-1]}", flush=True)
    small, large = measures
    print(
        f"Ten times the pages: {large.peak_megabytes / small.peak_megabytes:.2f} times the memory "
        f"(target: under 1.5), {rates(large, small)} (target: at least 0.8)."
    )


def true_depths(folder, start):
    """By the standard library alone, so that it shares no fault with the crawler."""
    depths, queue, references = {start: 0}, deque([start]), []

    class Anchors(HTMLParser):
        def handle_starttag(self, tag, attributes):
            values = dict(attributes)
            if tag == "a" or (tag == "link" and values.get("rel") in ("prev", "next")):
                references.append(values.get("href") or "")

    while queue:
        page = queue.popleft()
        references.clear()
        Anchors().feed((folder / page).read_text("utf-8"))
        for target in {urldefrag(urljoin(page, each)).url for each in references} - depths.keys():
            if target.endswith(".html") and (folder / target).is_file():
                depths[target] = depths[page] + 1
                queue.append(target)
    return depths


def resume(share):
    folder, start = MANUALS["PostgreSQL"]
    truth = true_depths(share / folder, start)
    with serving(files_of(share / folder)) as (url, asked), tempfile.TemporaryDirectory() as home:
        nextpoll = [sys.executable, "-P", "-m", "pipelines.cli"]
        options = {"env": {**os.environ, "NEXTPOLL_HOME": home}, "stdout": subprocess.PIPE}
        crawl = [*nextpoll, "crawl", url + start, "--delay", "0"]
        with subprocess.Popen(crawl, start_new_session=True, **options) as first:
            while len(asked) < len(truth) // 2 and first.poll() is None:
                time.sleep(0.02)
            os.killpg(first.pid, signal.SIGKILL)
        killed_at = len(asked)
        subprocess.run(crawl, check=True, **options)
        export = [*nextpoll, "export", "pages", "--format", "jsonl"]
        rows = map(json.loads, subprocess.run(export, check=True, **options).stdout.splitlines())
        found = sorted((row["url"].removeprefix(url), row["depth"]) for row in rows)
    again = sum(count - 1 for path, count in Counter(asked).items() if path != "/robots.txt")
    print(
        f"Killed after {killed_at:,} requests, then run again: {len(found):,} pages of "
        f"{len(truth):,}; each once and at its true depth: {found == sorted(truth.items())}; "
        f"fetched twice: {again} (target: at most 200)."
    )


def main():
    parts = {part.__name__: part for part in (speed, growth, resume)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--share", type=Path, default=Path("/usr/share"))
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.share)


if __name__ == "__main__":
    main()
