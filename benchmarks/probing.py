"""The real poller with probes, against the platforms' doubles and against replay.

``python -m benchmarks.probing FILE [--platforms bluesky x] [--feeds 500] [--days 14]``

FILE has real post times. Each history is moved by whole weeks so that its middle lies at the start,
and the clock is controlled. The target is every post once, no broken limit, and delay and requests
within 10% of replay. Each platform takes about ten minutes.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.following import read_histories
from nextpoll.scheduling.histories import WARM_UP_POSTS
from nextpoll.times import DAY, WEEK
from tests.support.collection import watch
from tests.support.platforms import DOUBLES, Clock
from tests.support.polling import configure, follow
from tests.support.probing import (
    PROBES,
    Authors,
    around,
    catches_up,
    mean_delay,
    replayed,
    requests_to,
)
from warehouse.workspace import Workspace

START = 1_710_000_000


def report(platform: str, histories: list[np.ndarray], days: float, budget: float) -> bool:
    clock, end = Clock(START), START + int(days * DAY)
    histories = around(histories, START, end)
    authors = Authors(histories, clock)
    with (
        tempfile.TemporaryDirectory() as home,
        DOUBLES[platform](authors.accounts, clock) as double,
    ):
        os.environ.update(double.environment)
        workspace = Workspace(Path(home))
        configure(workspace, f"[polling]\nbudget = {budget}")
        watch(workspace, double)
        follow(workspace, clock, START)
        set_up, dollars = len(double.requests), getattr(double, "dollars", 0)
        follow(workspace, clock, end, authors)
        requests, probes = len(double.requests) - set_up, requests_to(double, PROBES[platform])
        dollars = getattr(double, "dollars", 0) - dollars
        clock.now = end
        is_complete = catches_up(workspace, clock, double, authors)
        refused = sum(response.status != 200 for *_, response in double.exchanges)
        delay = mean_delay(workspace, START, end)
    their_requests, their_delay = replayed(platform, histories, START, end, budget)
    excess = (requests / their_requests - 1, delay / their_delay - 1)
    posts = sum(len(times) - WARM_UP_POSTS for times in histories)
    print(
        f"{platform}: {len(histories)} feeds, {posts:,} posts, each stored once: {is_complete}; "
        f"refused: {refused}\n  {requests:,} requests ({excess[0]:+.1%} against replay), of which "
        f"{probes:,} probes; delay {delay:.0f} s ({excess[1]:+.1%})"
        + f"; ${dollars / posts:.4f} a post"
        * bool(dollars),
        flush=True,
    )
    return is_complete and not refused and max(map(abs, excess)) <= 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--platforms", nargs="+", choices=PROBES, default=list(PROBES))
    parser.add_argument("--feeds", type=int, default=500)
    parser.add_argument("--days", type=float, default=14)
    parser.add_argument("--budget", type=float, default=6)
    options = parser.parse_args()
    moved = [
        times + (START - 1 - times[len(times) // 2]) // WEEK * WEEK
        for times in read_histories(options.file)
        if len(times) > 2 * WARM_UP_POSTS
    ]
    chosen = moved[: options.feeds]
    held = [report(each, chosen, options.days, options.budget) for each in options.platforms]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
