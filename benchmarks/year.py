"""Whether a workspace and its poller stay the same size through a year of polling.

``python -m benchmarks.year [--feeds 200] [--months 12] [--rounds 3] [--daemon-every 3]``

One real poller follows blogs on loopback for the whole time, on a clock that jumps, and polls what
is due ``--rounds`` times a day. Beside it, on one day in ``--daemon-every``, each schedule and
sensor that is on by default is evaluated once, its tick is stored as the daemon would store it, and
the runs that it asks for are run. So is ``status --check``. The stories have been grouped once, so
their sensor is at work. A real daemon ticks more often, which raises the level but not the slope.

The exit status is 1 if, over the second half, the memory or all but the posts grew by a tenth.
"""

import argparse
import asyncio
import contextlib
import io
import multiprocessing
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from nextpoll.terminal import say
from nextpoll.times import DAY
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column
from tests.support.histories import feed_times
from tests.support.polling import with_poller
from warehouse.workspace import Workspace

MONTH_DAYS = 30.5
_MOST_GROWTH = 0.1
# These have a row or a document for each post or story. The checkpoint has them for the latest
# 65,536 posts and 10,000 stories, and so stops growing only once there are that many.
_OF_POSTS = {"posts", "reaction_counts", "stories", "story-index/"}
_OF_POSTS |= {"story_posts", "story_queue", "story_checkpoints"}
_SMALLEST_SHOWN = 50_000


class WordyBlog(Blog):
    def document(self, numbers):
        def title(found):
            rng = random.Random(self.times[int(found[1])])
            return " ".join(f"w{int(rng.paretovariate(0.3)) % 50_000}x" for _ in range(8))

        return re.sub(r"Post (\d+)", title, super().document(numbers))


def serve(home: Path, feeds: int, days: int, now, pipe) -> None:
    """Serve feeds of one post in five days to five a day, each with two weeks of history."""
    rng, blogs = np.random.default_rng(0), {}
    for number, per_day in enumerate(np.geomspace(0.2, 5, feeds)):
        times = feed_times(rng, int(per_day * (days + 14) * 1.5) + 2, per_day=per_day)
        times = times - times[0] + int(now.value) - 14 * DAY
        blogs[str(number)] = WordyBlog(times.tolist(), window=10, paging="wordpress")
    with Blogs(blogs, lambda: now.value) as server:
        server.watched_in(Workspace(home))
        pipe.send(None)
        while True:
            time.sleep(1)
            server.requests.clear()


def keep_polling(home: Path, rounds: int, now, pipe) -> None:
    """Poll through one day for each word from the pipe, and answer with the counts so far."""

    async def work(poller):
        while await asyncio.to_thread(pipe.recv):
            for _ in range(rounds):
                now.value += DAY / rounds
                await poller.keep_house()
                await poller.poll()
            pipe.send(dict(poller.counts))

    with_poller(Workspace(home), lambda: now.value, work)


class Daemon:
    """Does what Dagster's daemon does with the default schedules and sensors, at any time."""

    def __init__(self, workspace: Workspace) -> None:
        from pipelines.definitions import defs
        from pipelines.instance import open_instance

        self._workspace, self._instance = workspace, open_instance(workspace)
        self._repository = defs.get_repository_def()
        declared = [*self._repository.schedule_defs, *self._repository.sensor_defs]
        self._running = [each for each in declared if each.default_status.value == "RUNNING"]
        self._cursors: dict[str, str | None] = {}
        self.launched: Counter[str] = Counter()

    def work(self, now: float) -> None:
        for each in self._running:
            kind, requests = self._evaluate(each, now)
            tags = {f"dagster/{kind.lower()}_name": each.name}
            run_ids = [self.launch(each.job_name, r.partition_key, now, tags) for r in requests]
            self._store_tick(each.name, kind, run_ids, now)
        self.launch("check_polling", "default", now)

    def launch(self, job: str, partition: str | None, now: float, tags=None) -> str:
        from dagster._core.storage.runs.schema import RunsTable

        from pipelines.launch import launch

        with mock.patch("time.time", lambda: now), contextlib.redirect_stderr(io.StringIO()):
            run_id = launch(self._workspace, job, partition, tags=tags).run_id
        self._workspace.close()  # As each run that the daemon launches does at its end.
        # The database itself stamps a run, with the real time.
        created = datetime.fromtimestamp(now, UTC).replace(tzinfo=None)
        with self._instance.run_storage.connect() as connection:
            ours = RunsTable.update().where(RunsTable.c.run_id == run_id)
            connection.execute(ours.values(create_timestamp=created))
        self.launched[job] += 1
        return run_id

    def _evaluate(self, each, now: float) -> tuple[str, list]:
        import dagster as dg

        given = {"instance": self._instance, "repository_def": self._repository}
        given["resources"] = {"workspace": self._workspace}
        if isinstance(each, dg.ScheduleDefinition):
            at = datetime.fromtimestamp(now, UTC)
            kind, context = (
                "SCHEDULE",
                dg.build_schedule_context(scheduled_execution_time=at, **given),
            )
        else:
            cursor = self._cursors.get(each.name)
            kind, context = (
                "SENSOR",
                dg.build_sensor_context(
                    cursor=cursor, instance_ref=self._instance.get_ref(), **given
                ),
            )
        with context, mock.patch("time.time", lambda: now):
            result = each.evaluate_tick(context)
        self._cursors[each.name] = getattr(result, "cursor", None)
        return kind, result.run_requests or []

    def _store_tick(self, name: str, kind: str, run_ids: list[str], now: float) -> None:
        from dagster._core.scheduler.instigation import InstigatorType, TickData, TickStatus

        status = TickStatus.SUCCESS if run_ids else TickStatus.SKIPPED
        tick = TickData(name, name, InstigatorType[kind], status, now, run_ids, selector_id=name)
        self._instance.create_tick(tick)
        for status, days in self._instance.get_tick_retention_settings(
            InstigatorType[kind]
        ).items():
            if days > 0:
                self._instance.purge_ticks(name, name, now - days * DAY, [status])


def sizes(home: Path) -> Counter[str]:
    """Measure each table with its indexes, and each folder, in bytes."""
    found: Counter[str] = Counter()
    for path in filter(Path.is_file, home.rglob("*")):
        parts = path.relative_to(home).parts
        prefix = "" if len(parts) == 1 else f"{parts[0]}: "
        left = path.stat().st_size
        if path.name in ("warehouse.sqlite", "runs.db", "index.db", "schedules.db"):
            with contextlib.closing(sqlite3.connect(path)) as connection:
                query = "SELECT tbl_name, pgsize FROM dbstat JOIN sqlite_master USING (name)"
                for table, size in connection.execute(query):
                    found[prefix + table] += size
                    left -= size
        if path.name.startswith("warehouse.sqlite"):
            found["free pages" if path.suffix == ".sqlite" else "journal"] += left
        else:
            depth = 3 if "history" in parts else 2 if parts[0] == "dagster" else 1
            found["/".join(parts[:-1][:depth]) + "/"] += left
    return found


def report(months: list[Counter[str]], memory: list[int]) -> bool:
    """Print the sizes in MB by month, and return whether they have levelled off."""

    def row(label, values):
        print(f"{label:34}" + "".join(f"{value / 1e6:7.2f}" for value in values))

    print(f"{'MB at the end of month':34}" + "".join(f"{n + 1:7}" for n in range(len(months))))
    names = sorted({name for month in months for name in month if month[name] >= _SMALLEST_SHOWN})
    for name in names:
        row(name + " *" * (name in _OF_POSTS), [month[name] for month in months])
    rest = [sum(month[name] for name in month.keys() - _OF_POSTS) for month in months]
    row("Posts (*)", [month.total() - other for month, other in zip(months, rest, strict=True)])
    row("Everything else", rest)
    row("The poller's memory", memory)
    half = max(len(months) // 2 - 1, 0)
    growth = [values[-1] / values[half] - 1 for values in (rest, memory)]
    print(f"Since month {half + 1}: everything else {growth[0]:+.1%}, memory {growth[1]:+.1%}.")
    return max(growth) < _MOST_GROWTH


def simulate(home: Path, options: argparse.Namespace) -> bool:
    processes = multiprocessing.get_context("spawn")
    now = processes.Value("d", time.time() // DAY * DAY)
    ours, theirs = processes.Pipe()
    ends = [round(MONTH_DAYS * (month + 1)) for month in range(options.months)]
    arguments = (home, options.feeds, ends[-1], now, theirs)
    server = processes.Process(target=serve, args=arguments, daemon=True)
    server.start()
    ours.recv()
    arguments = (home, options.rounds, now, theirs)
    poller = processes.Process(target=keep_polling, args=arguments, daemon=True)
    poller.start()
    theirs.close()
    workspace = Workspace(home)
    daemon, months, memory = Daemon(workspace), [], []
    for day in range(1, ends[-1] + 1):
        morning = now.value
        ours.send(True)
        if day == 2:
            daemon.launch("group_stories", "default", morning)
        if day % options.daemon_every == 0:
            daemon.work(morning)
        while not ours.poll(1):
            assert poller.is_alive(), "The poller has died."
        counts = ours.recv()
        if day in ends:
            months.append(sizes(home))
            memory.append(psutil.Process(poller.pid).memory_info().rss)
            say(f"Month {len(months)}: {months[-1].total() / 1e6:.1f} MB in all.")
    ours.send(False)
    poller.join()
    server.terminate()
    server.join()
    (posts,) = column(workspace, "SELECT count(*) FROM posts")
    print(f"{counts['requests']:,} requests, {counts['failed']:,} failed; {posts:,} posts.")
    print("Runs:", ", ".join(f"{count} {job}" for job, count in daemon.launched.most_common()))
    return report(months, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--feeds", 200), ("--months", 12), ("--rounds", 3)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--daemon-every", type=int, default=3, metavar="DAYS")
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        is_level = simulate(Path(home), parser.parse_args())
    own, others = sum(os.times()[:2]), sum(os.times()[2:4])
    print(f"It took {time.monotonic() - started:.0f} s.", end=" ")
    print(f"CPU: {own:.0f} s for Dagster, {others:.0f} s for the poller and the server.")
    sys.exit(0 if is_level else 1)


if __name__ == "__main__":
    main()
