"""The real poller on 30 days of real post times, with a controlled clock.

``python -m benchmarks.following FILE [--replayed 2] [--budgeted 40] [--budget 6]``

FILE is a CSV with ``feed_id`` and ``published_at``. Feeds are drawn with a fixed seed from those
that are observed throughout, and served on loopback.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from nextpoll.scheduling.histories import WARM_UP_POSTS
from nextpoll.times import DAY
from tests.support.following import against_budget, against_replay
from warehouse.workspace import Workspace

DAYS = 30


def read_histories(path: Path) -> list[np.ndarray]:
    posts = pl.read_csv(path, columns=["feed_id", "published_at"], try_parse_dates=True)
    times = pl.col("published_at").dt.epoch("s").sort()
    histories = posts.group_by("feed_id").agg(times).sort("feed_id")["published_at"]
    return [history.to_numpy().copy() for history in histories if len(history) > WARM_UP_POSTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    for option, default in (("--replayed", 2), ("--budgeted", 40), ("--budget", 6)):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    histories = read_histories(options.file)
    start = int(np.median([times[len(times) // 3] for times in histories]))
    end = start + DAYS * DAY
    lasting = [times for times in histories if times[WARM_UP_POSTS] < start and times[-1] > end]
    random.Random(0).shuffle(lasting)

    if options.replayed:
        from_start = [times[np.searchsorted(times, start) - WARM_UP_POSTS :] for times in lasting]
        with tempfile.TemporaryDirectory() as home:
            pairs, complete = against_replay(
                Workspace(Path(home)), from_start[: options.replayed], DAYS
            )
        unequal = [case for case, (live, replayed) in pairs.items() if live != replayed]
        polls = sum(len(live) for live, _ in pairs.values())
        print(f"Fixed price: {len(pairs)} pairs of feed and policy, {polls:,} polls")
        print(f"  unlike the replay: {unequal or 'none'}; every post stored once: {complete}")
    if options.budgeted:
        chosen = lasting[: options.budgeted]
        with tempfile.TemporaryDirectory() as home:
            spend, complete = against_budget(
                Workspace(Path(home)), chosen, start, DAYS, options.budget
            )
        print(f"Budget {options.budget} on {len(chosen)} feeds: spent {spend:.3f}")
        print(f"  off by {spend / options.budget - 1:+.1%}; every post stored once: {complete}")


if __name__ == "__main__":
    main()
