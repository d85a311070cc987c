"""Whether the forecast's gain holds for real feeds: ``python -m benchmarks.gain PART FILE...``.

``late`` lets posts show late, ``lost`` gives feeds a window of 20 posts, and ``feeds`` compares the
two objectives. Policies are fitted and priced on the base set, and scored on the holdout.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.forecast import BUDGETS, PRICING_POLLS
from benchmarks.forecast_feeds import LATENESS, datasets, late_feeds
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, priced
from nextpoll.scheduling.registry import FORECAST, POLICIES
from nextpoll.scheduling.replay import Overflow, replay
from nextpoll.study.cohort import bounded_sample

PEER = POLICIES["sqrt-hourly"]


def figures(
    policy: Policy, base: Histories, holdout: Histories, budget: float, overflow: Overflow = "none"
) -> dict[str, float]:
    sample = bounded_sample(base, PRICING_POLLS / budget)
    policy = priced(policy.fitted(base), sample, budget, overflow=overflow)
    return totals(feed_sums(replay(policy, holdout, overflow=overflow)))


def report_late(base: Histories, holdout: Histories, budgets: list[float]) -> None:
    for kind in LATENESS:
        sets = late_feeds(base, kind), late_feeds(holdout, kind)
        for budget in budgets:
            ours, peer = (figures(each, *sets, budget)["delay_ratio"] for each in (FORECAST, PEER))
            print(f"  {kind:<12} budget {budget:>2g}: {ours:.3f} / {peer:.3f}", flush=True)


def report_lost(base: Histories, holdout: Histories, budgets: list[float]) -> None:
    for budget in budgets:
        for policy in (FORECAST, PEER, POLICIES["static-7d"]):
            own = figures(replace(policy, window=20), base, holdout, budget, "lose")
            print(
                f"  {policy.name:<12} spent {own['polls_per_feed_day']:5.2f}: lost "
                f"{own['lost_posts']:,} ({own['lost_share']:.1%}), ratio {own['delay_ratio']:.2f}"
            )


def report_feeds(base: Histories, holdout: Histories, budgets: list[float]) -> None:
    for budget in budgets:
        for objective in ("posts", "feeds"):
            own = figures(replace(FORECAST, objective=objective), base, holdout, budget)
            print(
                f"  {objective}, spent {own['polls_per_feed_day']:5.2f}: ratio over posts "
                f"{own['delay_ratio']:.2f}, over feeds {own['feed_delay_ratio']:.2f}; "
                f"{own['slower_feeds_share']:.1%} wait longer than under the timer"
            )


def main() -> None:
    parts = {
        "late": (report_late, BUDGETS),
        "lost": (report_lost, [2]),
        "feeds": (report_feeds, [DEFAULT_BUDGET]),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--budgets", nargs="+", type=float)
    arguments = parser.parse_args()
    report, budgets = parts[arguments.part]
    for name, base, holdout in datasets(arguments.files):
        print(f"{name}: {len(holdout)} holdout feeds", flush=True)
        report(base, holdout, arguments.budgets or budgets)


if __name__ == "__main__":
    main()
