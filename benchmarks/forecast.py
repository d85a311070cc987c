"""Measures the forecast policy: ``python -m benchmarks.forecast [--tune] [--ideas] [FILE...]``.

Each file, and the built-in sample, is split as in a study. Policies are fitted and priced on the
base set and scored on the holdout.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.forecast_feeds import datasets, optimum_ratio, steady_feeds, ticking_feeds
from nextpoll.scheduling.forecast import tuning
from nextpoll.scheduling.forecast.fitting import model_of
from nextpoll.scheduling.forecast.layout import COMMON, FLAT, LEADS, OWN, SMOOTH_EXPERTS
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import feed_sums, score, summarise, totals
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, priced
from nextpoll.scheduling.registry import FORECAST, POLICIES
from nextpoll.scheduling.replay import replay
from nextpoll.study.cohort import bounded_sample
from nextpoll.times import duration

BUDGETS = (2, 6, 24)
PRICING_POLLS = 3_000_000
IDEAS_DAYS = 80_000
IDEAS = (
    "planning ahead",
    "network",
    "forgetting",
    "week",
    "own week",
    "summer time",
    "times of day",
    "minutes",
    "beat",
)


def without(idea: str, policy: Policy) -> Policy:
    """The policy with one idea switched off, and nothing tuned again."""
    constants = policy.constants.copy()
    model = model_of(constants)
    knobs, network = model["knobs"], model["network"]
    match idea:
        case "planning ahead":
            knobs["horizon_polls"] = 1.5
        case "network":
            network["output_weights"] = 0
            network["output_bias"] = np.repeat([0, -3], len(LEADS))
        case "forgetting":
            for experts in ("hour", "smooth", "sharp", "week"):
                knobs[f"{experts}_memory_days"] = 1e9
        case "week":
            knobs["week_trust"][FLAT] = 1e9
        case "own week":
            knobs["week_trust"][COMMON] = 1e9
        case "summer time":
            model["common"]["summer"] = 0
        case "times of day":
            for credit in ("day_trust", "day_start"):
                knobs[credit][OWN + SMOOTH_EXPERTS :] = 0
        case "minutes":
            knobs["hour_trust"][FLAT] = 1e9
        case "beat":
            knobs["beat_share"] = 0
    return replace(policy, constants=constants)


def report(label: str, policy: Policy, base: Histories, holdout: Histories, budget: float) -> None:
    policy = priced(policy, bounded_sample(base, PRICING_POLLS / budget), budget)
    started = time.process_time()
    outcome = replay(policy, holdout)
    seconds = time.process_time() - started
    figures = summarise(score(outcome))
    print(
        f"  {label:<18} budget {budget:>2g}, spent {figures['polls_per_feed_day']:5.2f}: "
        f"ratio {figures['delay_ratio']:.3f}, mean {duration(figures['mean_delay_seconds'])}, "
        f"95% within {duration(figures['elements_delay_p95_seconds'])}, "
        f"{figures['requests'] / seconds:,.0f} decisions per CPU second",
        flush=True,
    )


def report_ideas(feeds: Histories, ideas: tuple[str, ...] = IDEAS) -> None:
    def ratio(policy: Policy) -> float:
        return totals(feed_sums(replay(policy, feeds)))["delay_ratio"]

    policy = priced(FORECAST.fitted(feeds), feeds, DEFAULT_BUDGET)
    whole = ratio(policy)
    rises = (f"{idea} {ratio(without(idea, policy)) / whole - 1:+.1%}" for idea in ideas)
    print(f"  ratio {whole:.3f}; without: {', '.join(rises)}", flush=True)


def report_poisson() -> None:
    feeds, rates = steady_feeds(np.random.default_rng(1), 100)
    for budget in BUDGETS:
        sums = feed_sums(replay(priced(FORECAST, feeds, budget), feeds))
        optimum = optimum_ratio(rates, sums["watched_seconds"].to_numpy())
        excess = totals(sums)["delay_ratio"] / optimum - 1
        print(f"Poisson feeds, budget {budget}: {excess:+.1%} over the square-root optimum")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--tune", action="store_true", help="run the full tuning")
    parser.add_argument("--ideas", action="store_true", help="switch off each idea, on base feeds")
    arguments = parser.parse_args()
    for name, base, holdout in datasets(arguments.files):
        print(f"{name}: {len(base)} base and {len(holdout)} holdout feeds")
        if arguments.ideas:
            report_ideas(bounded_sample(base, IDEAS_DAYS))
        elif arguments.tune:
            wall, cpu = time.perf_counter(), time.process_time()
            tuned = tuning.tuned(
                FORECAST, base, DEFAULT_BUDGET, progress=lambda message: print(f"  {message}")
            )
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"  Tuned in {wall:.0f} s, with {cpu:.0f} s of CPU time.")
            report("forecast, tuned", tuned, base, holdout, DEFAULT_BUDGET)
        else:
            report("forecast, unfitted", FORECAST, base, holdout, DEFAULT_BUDGET)
            for budget in BUDGETS:
                for policy in (FORECAST.fitted(base), POLICIES["sqrt-hourly"]):
                    report(policy.name, policy, base, holdout, budget)
    if arguments.ideas:
        print("generated feeds with steady gaps")
        report_ideas(ticking_feeds(np.random.default_rng(1), 40), ("beat",))
    elif not arguments.tune:
        report_poisson()


if __name__ == "__main__":
    main()
