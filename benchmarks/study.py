"""The main job's speed: replay against a plain Python loop, and the whole job at two scales.

python -m benchmarks.study real POSTS.csv --window 200
python -m benchmarks.study scale
python -m benchmarks.study batches
python -m benchmarks.study trial POSTS.csv --window 200
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from assets.study.report import step_seconds
from nextpoll.scheduling.metrics import score, summarise
from nextpoll.scheduling.registry import FORECAST, TWELVE
from nextpoll.scheduling.replay import replay
from nextpoll.study.cohort import Study, StudySettings, eligible_feeds
from nextpoll.study.curve import budget_curve
from pipelines.instance import open_instance
from tests.support import plain_replay
from tests.support.histories import generated_posts
from warehouse.study.replay_files import read_post_times
from warehouse.workspace import Workspace

BEYOND_THE_PUBLISHED_STUDY = ["fitted_policies", "replay", "budget_curve", "polling_plan"]


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(home, *arguments):
    """Seconds and use of resources of one ``nextpoll run``."""
    command = [sys.executable, "-m", "pipelines.cli", "run", *map(str, arguments)]
    start = time.perf_counter()
    child = subprocess.Popen(
        command, env={**os.environ, "NEXTPOLL_HOME": home}, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, "nextpoll run failed"
    return time.perf_counter() - start, usage


def whole_job(file, window):
    """Seconds, peak gigabytes and seconds per step of ``nextpoll run`` in a new workspace."""
    with tempfile.TemporaryDirectory() as home:
        seconds, usage = run(home, file, "--window", window)
        with open_instance(Workspace(Path(home))) as instance:
            steps = dict(step_seconds(instance, "default").iter_rows())
    print("  steps:", ", ".join(f"{name} {spent:.1f}" for name, spent in steps.items()))
    return seconds, usage.ru_maxrss / 2**20, steps


def warm_up():
    """Numba compiles once per installation, which is not what is measured."""
    with tempfile.TemporaryDirectory() as folder:
        generated_posts(3).write_csv(f"{folder}/posts.csv")
        whole_job(f"{folder}/posts.csv", 50)


def real(file, window):
    feeds = eligible_feeds(read_post_times(file, {}, print).rename({"published_at": "time"}))
    lists = [times.tolist() for times in feeds]

    def compiled():
        for policy in TWELVE:
            summarise(score(replay(replace(policy, window=window), feeds)))

    def plain():
        for policy in TWELVE:
            for times in lists:
                plain_replay.feed_metrics(plain_replay.replay_feed(policy.name, times, window))

    warm_up()
    fast, slow = min(timed(compiled) for _ in range(3)), timed(plain)
    print(f"The twelve with metrics: {fast:.2f} s; plain Python {slow:.1f} s; {slow / fast:.0f}x")
    seconds, gigabytes, steps = whole_job(file, window)
    print(f"Whole job: {seconds:.1f} s, {gigabytes:.2f} GB; {seconds / slow:.2f} of the plain loop")
    published = seconds - sum(steps[name] for name in BEYOND_THE_PUBLISHED_STUDY) + fast
    print(
        f"Of that the published study: {published:.1f} s; the whole is {seconds / published:.2f}x"
    )


def trial(file, window):
    warm_up()
    with tempfile.TemporaryDirectory() as home:
        runs = [run(home, file, "--window", window), run(home, "--trial", "cheap", "--budget", 2)]
    clock = [seconds for seconds, _ in runs]
    processor = [usage.ru_utime + usage.ru_stime for _, usage in runs]
    for unit, (first, second) in {"s": clock, "CPU s": processor}.items():
        print(f"First study {first:.0f} {unit}; trial {second:.0f} {unit}; {second / first:.2f}x")


def scale(feeds):
    warm_up()
    times = []
    for count in (feeds // 10, feeds):
        with tempfile.TemporaryDirectory() as folder:
            posts = generated_posts(count, posts_per_feed=308, per_day=1.5)
            posts.write_csv(f"{folder}/posts.csv")
            seconds, gigabytes, _ = whole_job(f"{folder}/posts.csv", 50)
        print(f"{count:,} feeds, {len(posts):,} posts: {seconds:.0f} s, {gigabytes:.2f} GB")
        times.append(seconds)
    print(f"Ten times the posts take {times[1] / times[0]:.1f} times as long")


def batches(feeds):
    """Time what ``--batch 25`` adds to a study, which is all in the budget curve."""
    posts = generated_posts(feeds, posts_per_feed=308, per_day=1.5).rename({"published_at": "time"})
    for count in (30, feeds):  # The first only loads the kernels.
        study = Study.of(posts.head(308 * count), StudySettings(batch=25))
        forecast = study.prepared(FORECAST)
        replays, spent = study.replayed(forecast), []
        for own in (replace(study, settings=StudySettings()), study):
            started = time.perf_counter(), time.process_time()
            curve = budget_curve(own, [forecast], *replays)
            spent.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    seconds, processor = (both - alone for alone, both in zip(*spent, strict=True))
    print(curve.at_budget.select("policy", "polls_per_feed_day", "delay_ratio"))
    print(f"Batches of {feeds:,} feeds add {seconds:.0f} s, {processor:.0f} CPU s; at most 60 s")
    sys.exit(seconds > 60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for work, text in {real: "On a file of posts.", trial: "A trial after a study."}.items():
        on_file = commands.add_parser(work.__name__, help=text)
        on_file.add_argument("file", type=Path)
        on_file.add_argument("--window", type=int, default=50)
        on_file.set_defaults(run=work)
    texts = {scale: "On generated feeds, and on a tenth of them.", batches: "What batches add."}
    for work, text in texts.items():
        generated = commands.add_parser(work.__name__, help=text)
        generated.add_argument("--feeds", type=int, default=13_000)
        generated.set_defaults(run=work)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
