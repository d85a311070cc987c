"""Tunes the shipped constants further: ``python -m benchmarks.forecast_defaults FILE...``.

It uses the base sets of the files and of the built-in sample, and generated feeds, and rewrites
``nextpoll/scheduling/forecast/shipped.py``. No holdout takes part.
"""

import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.forecast_feeds import (
    datasets,
    interrupted_feeds,
    steady_feeds,
    ticking_feeds,
    timetabled_feeds,
    working_feeds,
)
from nextpoll.arrays import Floats
from nextpoll.scheduling.forecast import shipped
from nextpoll.scheduling.forecast.fitting import model_of
from nextpoll.scheduling.forecast.tuning import TuningTask, harvest, retrained, searched
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, priced
from nextpoll.scheduling.registry import FORECAST
from nextpoll.study.cohort import bounded_sample

SEARCH_POLLS = 40_000_000
EXAMPLES_PER_DATASET = 250_000


def unfitted_task(feeds: Histories) -> TuningTask:
    policy = priced(FORECAST, bounded_sample(feeds, 30_000), DEFAULT_BUDGET)
    return TuningTask(policy, feeds, DEFAULT_BUDGET)


def at_budget(task: TuningTask, budget: float) -> TuningTask:
    price = task.policy.price * (task.budget / budget) ** 2
    return TuningTask(replace(task.policy, price=price), task.feeds, budget)


def source_of(constants: Floats) -> str:
    model, indent = model_of(constants), " " * 12
    lines = [f'"""{shipped.__doc__}"""', "", "VALUES = {"]
    for part, form in (("knobs", ".3g"), ("network", ".3f")):
        lines.append(f'    "{part}": {{')
        for name in model[part].dtype.names:
            text = " ".join(format(value, form) for value in np.ravel(model[part][name]))
            if len(text) < 60:
                lines.append(f'        "{name}": "{text}",')
            else:
                rows = textwrap.wrap(text, 100, initial_indent=indent, subsequent_indent=indent)
                lines += [f'        "{name}": """', *rows, '        """,']
        lines.append("    },")
    return "\n".join([*lines, "}", ""])


def main() -> None:
    rng = np.random.default_rng(0)
    unfitted = [unfitted_task(base) for _, base, _ in datasets(map(Path, sys.argv[1:]))]
    fitted = [replace(task, policy=task.policy.fitted(task.feeds)) for task in unfitted]
    made = (
        steady_feeds(rng, 200, per_day=(0.04, 1500))[0],
        ticking_feeds(rng, 40),
        timetabled_feeds(rng, 60),
        working_feeds(rng, 60),
    )
    generated = [unfitted_task(feeds) for feeds in made]
    constants = FORECAST.constants

    print("Training the network.", flush=True)
    examples, count = [], EXAMPLES_PER_DATASET
    for own, plain in zip(fitted, unfitted, strict=True):
        examples.append(harvest(own, constants, count, rng))
        examples += [
            harvest(at_budget(own, other), constants, count // 4, rng) for other in (2, 24)
        ]
        # Live feeds may start with a single known post.
        examples.append(harvest(plain, constants, count // 3, rng, warm_up=1))
    examples += [harvest(task, constants, 400 * len(task.feeds), rng) for task in generated]
    # Histories seldom show a long silence, but live feeds do die, and some wake again.
    for task in (*unfitted, generated[0], generated[-1]):
        paused = replace(task, feeds=interrupted_feeds(rng, task.feeds))
        examples.append(harvest(paused, constants, 25_000, rng))
    constants = retrained(constants, np.concatenate(examples), 30, rate=0.004, pull=0.02, rng=rng)

    tasks = [*fitted, *fitted, *unfitted, generated[0]]
    constants = searched(tasks, constants, SEARCH_POLLS, rng, print)
    Path(shipped.__file__).write_text(source_of(constants))


if __name__ == "__main__":
    main()
