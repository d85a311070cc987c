"""The public scheduler: ``python -m benchmarks.scheduler [--feeds 50000] [FILE...]``.

For each file, it follows the feeds that are observed throughout 60 days, from no state, and sets
what it spent against the budget. Then it is timed on generated feeds.
"""

import argparse
import resource
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.forecast_feeds import START, datasets
from nextpoll import Scheduler
from nextpoll.arrays import Ints
from nextpoll.times import DAY, MINUTE

DAYS = 60
MOST_FEEDS = 100
BUDGETS = (2, 6, 24)
TIMED_CALLS = 200_000


def at(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def follow(
    scheduler: Scheduler, feeds: Mapping[str, Ints], start: int, days: int
) -> tuple[float, float]:
    """Poll what is due each minute. Return the polls per feed per day, and the delay ratio."""
    seen = {name: max(int(times.searchsorted(start)) - 50, 0) for name, times in feeds.items()}
    polls = posts = delay = 0
    for name in feeds:
        scheduler.add(name)
    for now in range(start + 10, start + days * DAY, MINUTE):
        for name in scheduler.due(moment := at(now)):
            new = feeds[name][seen[name] : feeds[name].searchsorted(now)].tolist()
            scheduler.observe(name, moment, map(at, new))
            waits = [now - stated for stated in new if stated >= start]
            polls, posts, delay = polls + 1, posts + len(waits), delay + sum(waits)
            seen[name] += len(new)
    spent = polls / len(feeds) / days
    return spent, delay / posts / (DAY / spent / 2)


def report_budgets(paths: list[Path]) -> None:
    for name, _, holdout in datasets(paths):
        start = int(np.median([times[len(times) // 5] for times in holdout]))
        lasting = [times for times in holdout if times[0] < start < times[-1] - DAYS * DAY]
        feeds = {str(number): times for number, times in enumerate(lasting[:MOST_FEEDS])}
        for budget in BUDGETS:
            spent, ratio = follow(Scheduler(budget), feeds, start, DAYS)
            print(
                f"{name}, {len(feeds)} feeds, budget {budget}: spent {spent:.3f} "
                f"({spent / budget - 1:+.1%}), delay ratio {ratio:.2f}",
                flush=True,
            )


def report_speed(count: int) -> None:
    """Time ``due`` and ``observe`` together, on Poisson feeds of 0.2 to 50 posts a day."""
    rng, scheduler = np.random.default_rng(0), Scheduler()
    rates = dict(enumerate(np.geomspace(0.2, 50, count).tolist()))
    polled = dict.fromkeys(rates, START)
    for number, rate in rates.items():
        history = START - rng.integers(1, 30 / rate * DAY, 30)
        scheduler.observe(str(number), at(START), map(at, history.tolist()))
    calls, seconds, now = 0, 0.0, START
    while calls < TIMED_CALLS:
        now += MINUTE
        started = time.process_time()
        due = scheduler.due(moment := at(now))
        seconds += time.process_time() - started
        found = []
        for number in map(int, due):
            posts = rng.poisson(rates[number] * (now - polled[number]) / DAY)
            found.append(list(map(at, rng.integers(polled[number], now, posts).tolist())))
            polled[number] = now
        started = time.process_time()
        for name, dates in zip(due, found, strict=True):
            scheduler.observe(name, moment, dates)
        seconds += time.process_time() - started
        calls += len(due)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} feeds: {calls / seconds:,.0f} calls per CPU second, peak {peak:,.0f} MB")
    started = time.process_time()
    saved = scheduler.dumps()
    between = time.process_time()
    Scheduler.loads(saved)
    print(
        f"Saved as {len(saved) / 2**20:,.0f} MB in {between - started:.1f} s, "
        f"and loaded in {time.process_time() - between:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--feeds", type=int, default=50_000, help="for the timing; 0 skips it")
    arguments = parser.parse_args()
    if arguments.feeds:
        report_speed(arguments.feeds)
    if arguments.files:
        report_budgets(arguments.files)


if __name__ == "__main__":
    main()
