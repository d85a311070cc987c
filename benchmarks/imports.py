"""Measures imports: their speed, a poller's wait beside one, and memory for long texts.

python -m benchmarks.imports [FILE]
python -m benchmarks.imports --poller [--posts 7000000] [--shuffled]
python -m benchmarks.imports --memory [--posts 100000]
python -m benchmarks.imports --memory --formats zst --posts 700000

Without a file, the first generates the published scale, 13,000 feeds with 4 million posts. The
second uses the empty PostgreSQL database that NEXTPOLL_DATABASE_URL names, if it is set. The last
imports a dump of 1 GB in the form of Reddit's, with a Zstandard window of 2 GB.
"""

import argparse
import asyncio
import itertools
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import sqlalchemy as sa
from backports import zstd
from pyarrow.parquet import ParquetWriter

from tests.support import free_port, is_listening, kill_group, wait_until
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.polling import schedules
from warehouse.study.snapshots import freeze_snapshot
from warehouse.tables.imports import IS_STORED
from warehouse.tables.posts import posts as posts_table
from warehouse.validation.post_suites import validate_snapshot
from warehouse.workspace import Workspace

NEXTPOLL = [sys.executable, "-P", "-m", "pipelines.cli"]
POLLED_FEEDS, HOSTS = 480, 60
POSTS_PER_FEED = 200  # All of them count as their feed's text, which is the worst case.


def generate(path: Path, posts: int = 4_000_000, names=(), shuffled: bool = False) -> Path:
    """Write 325 feeds for each 100,000 posts. The first feeds get these ``names``."""
    random = np.random.default_rng(0)
    batches = max(1, posts // 100_000)
    feed_ids = pl.Series([*names, *map(str, range(len(names), 325 * batches))])
    with path.open("wb") as file:
        for batch in range(batches):
            in_order = np.sort(random.integers(325, size=100_000)) + batch * 325
            feeds = random.integers(len(feed_ids), size=100_000) if shuffled else in_order
            columns = {
                "feed_id": feed_ids.gather(feeds),
                "post_id": random.integers(10**18, 2 * 10**18, 100_000),
                "published_at": random.integers(1_600_000_000, 1_700_000_000, 100_000),
            }
            rows = pl.DataFrame(columns).with_columns(pl.from_epoch("published_at"))
            rows.write_csv(file, include_header=not batch, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return path


@contextmanager
def timed(step: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{step:<14}{wall:6.1f} s wall {cpu:6.1f} s CPU, peak so far {peak:,.0f} MB")


def speed(folder: Path, path: Path) -> None:
    workspace = Workspace(folder)
    for step in ("import", "import again"):
        with timed(step):
            files = {path: ImportOptions()}
            print(import_files(workspace.database, "posts", files, int(time.time())))
    with timed("snapshot"):
        snapshot = freeze_snapshot(workspace.database, workspace.artifacts, "posts")
    with timed("validation"):
        validate_snapshot(snapshot.with_text_hashes())


def serve(port: int) -> None:
    """Answer every request with one new post, whose id is the moment at which it was served."""

    class Answering(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, _request):
            item = f"<item><guid isPermaLink='false'>{time.time()}</guid><title>{time.time()}"
            body = f"<rss version='2.0'><channel>{item}</title></item></channel></rss>".encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nContent-Length: %d\r\n\r\n"
            self.transport.write(head % len(body) + body)

    async def run() -> None:
        addresses = [f"127.0.0.{n + 1}" for n in range(HOSTS)]
        server = await asyncio.get_running_loop().create_server(Answering, addresses, port)
        await server.serve_forever()

    asyncio.run(run())


def keep_due(workspace: Workspace) -> None:
    while True:
        with workspace.database.write() as connection:
            schedules.make_all_due(connection, "default", int(time.time()))
        time.sleep(3)


def watch_poller(workspace: Workspace, goes_on) -> str:
    """Report the time from serving a post to its being stored, for as long as ``goes_on``."""
    key = posts_table.c.key
    newest = sa.select(key, posts_table.c.title).where(IS_STORED).order_by(key.desc())
    waits, moments = [], [time.time()]
    with workspace.database.read() as connection:
        cursor = connection.scalar(newest.limit(1)) or 0
    while goes_on():
        with workspace.database.read() as connection:
            rows = connection.execute(newest.where(key > cursor).limit(5000)).all()
        now = time.time()
        cursor = rows[0].key if rows else cursor
        if polled := [now - float(row.title) for row in rows if row.title]:
            waits += polled
            moments.append(now)
        time.sleep(0.1)
    silence = max(np.diff([*moments, time.time()]))
    return (
        f"{len(waits):,} posts polled; from served to stored: median {np.median(waits):.1f} s, "
        f"longest {max(waits):.1f} s; longest time without storing {silence:.1f} s"
    )


def beside_a_poller(folder: Path, posts: int, shuffled: bool) -> None:
    """Import into the dataset and the feeds that a real poller is storing into."""
    port = free_port()
    urls = [f"http://127.0.0.{n % HOSTS + 1}:{port}/f{n}" for n in range(POLLED_FEEDS)]
    path = generate(folder / "posts.csv", posts, urls, shuffled)
    url = os.environ.get("NEXTPOLL_DATABASE_URL")
    workspace = Workspace(folder, url)
    with workspace.database.write() as connection:
        allow_hosts(connection, "default", ["127.0.0.0/24"])
        watch_urls(connection, "default", dict.fromkeys(urls), 0)
    process = multiprocessing.get_context("spawn").Process
    helpers = [
        process(target=serve, args=(port,)),
        process(target=keep_due, args=(Workspace(folder, url),)),
    ]
    for helper in helpers:
        helper.start()
    wait_until(lambda: is_listening(port))
    environment = workspace.child_environment()
    poller = subprocess.Popen([*NEXTPOLL, "poll"], env=environment, start_new_session=True)
    try:
        wait_until(lambda: stored_posts(workspace), 300)
        until = time.time() + 20
        print("alone:", watch_poller(workspace, lambda: time.time() < until))
        started = time.perf_counter()
        with subprocess.Popen([*NEXTPOLL, "import", path], env=environment) as importing:
            report = watch_poller(workspace, lambda: importing.poll() is None)
        print(f"beside an import of {time.perf_counter() - started:.0f} s:", report)
        assert importing.returncode == 0, "the import failed"
        assert poller.poll() is None, "the poller died"
        assert stored_posts(workspace) > posts
    finally:
        kill_group(poller)
        for helper in helpers:
            helper.kill()


def stored_posts(workspace: Workspace) -> int:
    with workspace.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(IS_STORED))


def long_posts(posts: int) -> Iterator[pl.DataFrame]:
    """Yield posts of 4 KB in the order of time, with words as unevenly frequent as real ones."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (200_000, 7), np.uint8)
    words = pl.Series(letters.view("S7").ravel()).cast(pl.String)
    for start in range(0, posts, 5000):
        ranks = (len(words) ** random.random(5000 * 512)).astype(int) - 1
        numbers = np.arange(start, start + 5000)
        columns = {
            "feed_id": random.integers(posts // POSTS_PER_FEED, size=5000),
            "post_id": numbers,
            "published_at": 1_600_000_000 + numbers * 10**7 // posts,
            "text": words.gather(ranks).reshape((5000, 512)).arr.join(" "),
        }
        yield pl.DataFrame(columns)


def write_long_posts(path: Path, posts: int) -> None:
    batches = long_posts(posts)
    if path.suffix == ".parquet":  # In row groups of 400 MB, as large ones are the hard case.
        groups = iter(lambda: list(itertools.islice(batches, 20)), [])
        tables = (pl.concat(group).to_arrow() for group in groups)
        first = next(tables)
        with ParquetWriter(path, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
        return
    if path.suffix == ".zst":
        write_dump(path, batches)
        return
    with path.open("wb") as file:
        for number, rows in enumerate(batches):
            if path.suffix == ".csv":
                rows.write_csv(file, include_header=not number, quote_style="non_numeric")
            else:
                rows.write_ndjson(file)


def write_dump(path: Path, batches: Iterator[pl.DataFrame]) -> None:
    with zstd.open(path, "wb", options={zstd.CompressionParameter.window_log: 31}) as file:
        for rows in batches:
            comments = rows.select(
                subreddit=pl.format("r{}", "feed_id"),
                id=pl.format("c{}", "post_id"),
                author=pl.lit("someone"),
                link_id=pl.lit("t3_1"),
                created_utc="published_at",
                body="text",
            )
            file.write(comments.write_ndjson().encode())
        print(f"{file.tell() / 2**30:.1f} GB, packed to {path.stat().st_size / 2**30:.2f} GB")


def peak_megabytes(home: Path, *arguments: object) -> tuple[float, float]:
    """Run a command, and return the peak resident memory of all its processes, and its seconds."""
    environment = Workspace(home).child_environment()
    started, peak = time.perf_counter(), 0
    command, log = [*NEXTPOLL, *map(str, arguments)], home / "log"
    with (
        log.open("w") as said,
        psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=said) as process,
    ):
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                peak = max(peak, sum(map(high_water_mark, [process, *process.children(True)])))
            time.sleep(0.05)
    assert process.returncode == 0, log.read_text()
    return peak / 2**20, time.perf_counter() - started


def high_water_mark(process: psutil.Process) -> int:
    """Return a process's peak memory. Linux keeps it, so none is missed between two looks."""
    status = Path(f"/proc/{process.pid}/status")
    lines = status.read_text().splitlines() if sys.platform == "linux" else []
    peaks = [int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")]
    return peaks[0] if peaks else process.memory_info().rss


def memory(folder: Path, posts: int, kinds: list[str]) -> None:
    for kind in kinds:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            home, path = Path(name), Path(name, f"posts.{kind}")
            write_long_posts(path, posts)
            steps = {f"import {kind}": ("import", path)}
            if kind == "parquet":
                steps |= {"study": ("run",), "export": ("export", "posts", "--format", "jsonl")}
            for step, arguments in steps.items():
                megabytes, seconds = peak_megabytes(home, *arguments)
                print(
                    f"{posts:,} posts, {step:<15}{megabytes:6,.0f} MB {seconds:5.0f} s", flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--poller", action="store_true", help="Import beside a running poller.")
    parser.add_argument("--memory", action="store_true", help="Import and study posts of 4 KB.")
    parser.add_argument("--shuffled", action="store_true", help="Mix the feeds in the file.")
    parser.add_argument("--formats", nargs="+", default=["csv", "jsonl", "parquet"])
    parser.add_argument("--posts", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.poller:
            beside_a_poller(folder, options.posts or 7_000_000, options.shuffled)
        elif options.memory:
            memory(folder, options.posts or 100_000, options.formats)
        else:
            posts, path = options.posts or 4_000_000, folder / "posts.csv"
            speed(folder, options.file or generate(path, posts, shuffled=options.shuffled))


if __name__ == "__main__":
    main()
