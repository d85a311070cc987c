"""What batches gain on real feeds: ``python -m benchmarks.batches FILE... [--budgets 2 6]``.

The forecast is fitted and priced on the base set, and scored on the holdout. Beside it stand the
forecast alone, at a fixed price, and a simple rival that probes all feeds at one interval. With
batches the price is corrected as it goes, to hold the budget; ``--sizes 1`` shows what that costs.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.forecast_feeds import datasets
from benchmarks.gain import figures
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.pricing import priced_in_batches
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.registry import FORECAST
from nextpoll.study.cohort import bounded_sample
from nextpoll.times import DAY

PRICING_DAYS = 200_000
RESERVE_PER_DAY = 0.25


def round_robin(feeds: Histories, size: int, budget: float) -> float:
    """The delay ratio of probes at one interval, a fetch for each change, and a fixed reserve.

    It is flattered: its probes are always full, and its interval is found on these very feeds.
    """
    scored = np.concatenate([times[WARM_UP_POSTS:] for times in feeds])
    feed = np.repeat(np.arange(len(feeds)), feeds.post_counts - WARM_UP_POSTS)
    days = sum(times[-1] - times[WARM_UP_POSTS - 1] for times in feeds) / DAY
    low, high = 60.0, 7.0 * DAY
    for _ in range(20):
        interval = (low * high) ** 0.5
        fetches = 1 + np.count_nonzero(np.diff(scored // interval + feed * 1e9))
        spend = DAY / interval / size + fetches / days + RESERVE_PER_DAY
        low, high = (interval, high) if spend > budget else (low, interval)
    return interval * spend / DAY


def report(base: Histories, holdout: Histories, size: int, budget: float) -> None:
    sample = bounded_sample(base, PRICING_DAYS)
    priced = priced_in_batches(BatchedReplay(FORECAST.fitted(base), sample, Batching(size)), budget)
    priced = priced.with_course()
    started = time.process_time()
    own = totals(feed_sums(replace(priced, histories=holdout, budget=budget).outcome()))
    seconds = time.process_time() - started
    print(
        f"  budget {budget:>2g}, batches of {size}: ratio {own['delay_ratio']:.4f}, "
        f"{own['mean_delay_seconds'] / 60:.1f} minutes, spent {own['polls_per_feed_day']:.2f}, "
        f"{seconds:.1f} CPU s; alone {figures(FORECAST, base, holdout, budget)['delay_ratio']:.3f}"
        f"; round robin {round_robin(holdout, size, budget):.3f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--budgets", nargs="+", type=float, default=[6])
    parser.add_argument("--sizes", nargs="+", type=int, default=[25])
    arguments = parser.parse_args()
    for name, base, holdout in datasets(arguments.files):
        print(f"{name}: {len(holdout)} holdout feeds", flush=True)
        for size in arguments.sizes:
            for budget in arguments.budgets:
                report(base, holdout, size, budget)


if __name__ == "__main__":
    main()
