"""The feeds that the forecast policy is measured and tuned on: files, and generated ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.histories import Histories
from nextpoll.study.cohort import eligible_feeds
from nextpoll.times import DAY, HOUR, MINUTE
from warehouse.imports.sample import SAMPLE_OPTIONS, sample_path
from warehouse.study.replay_files import read_post_times

START = 1_700_000_000


def datasets(paths: Iterable[Path]) -> Iterator[tuple[str, Histories, Histories]]:
    """The name, base set and holdout of each file, and then of the built-in sample."""
    files = [(path.name.partition(".")[0], path, {}) for path in paths]
    for name, path, options in [*files, ("sample", sample_path(), SAMPLE_OPTIONS.model_dump())]:
        posts = read_post_times(path, options, print).rename({"published_at": "time"})
        yield name, *eligible_feeds(posts).split()


def poisson(rng: np.random.Generator, per_day: float, days: float) -> Ints:
    return np.sort(START + rng.integers(int(days * DAY), size=rng.poisson(per_day * days)))


def steady_feeds(
    rng: np.random.Generator, count: int, per_day: tuple[float, float] = (0.2, 100)
) -> tuple[Histories, Floats]:
    """Poisson feeds of a year, if that is about 80 to 6,000 posts, and their rates."""
    rates = np.geomspace(*per_day, count)
    return _named(poisson(rng, rate, np.clip(365 * rate, 80, 6000) / rate) for rate in rates), rates


def ticking_feeds(rng: np.random.Generator, count: int) -> Histories:
    """Each posts at its own gap, from 50 minutes to 3 days, more or less exactly."""
    gaps = np.geomspace(50 * MINUTE, 3 * DAY, count)
    jitters = rng.choice([0, 0.005, 0.02, 0.05], count)
    return _named(
        START + gap * rng.normal(np.arange(400), jitter)
        for gap, jitter in zip(gaps, jitters, strict=True)
    )


def timetabled_feeds(rng: np.random.Generator, count: int) -> Histories:
    """Each posts at up to three times of day on some weekdays, more or less reliably."""

    def feed() -> Floats:
        days = np.arange(400)
        days = days[np.isin(days % 7, rng.permutation(7)[: rng.choice([2, 5, 7])])]
        times = (days[:, None] * DAY + rng.integers(DAY, size=rng.integers(1, 4))).ravel()
        times = rng.normal(START + times, rng.choice([0, MINUTE, 10 * MINUTE, HOUR]))
        return times[rng.random(len(times)) < rng.choice([1, 0.9, 0.7])]

    return _named(feed() for _ in range(count))


def working_feeds(rng: np.random.Generator, count: int) -> Histories:
    """Poisson feeds that are silent outside their working hours, and most on two days a week."""

    def feed() -> Ints:
        times = poisson(rng, rng.uniform(2, 20), 200)
        hours = (times + rng.integers(7 * DAY)) / HOUR
        working = hours % 24 < rng.choice([4, 9, 16, 24])
        return times[working & (hours % (7 * 24) < 24 * rng.choice([5, 5, 7]))]

    return _named(feed() for _ in range(count)).eligible()


def interrupted_feeds(rng: np.random.Generator, living: Histories) -> Histories:
    """The first posts of each feed, with a silence of ten days to five years among them."""

    def interrupted(posts: Ints) -> Floats:
        silence = 10 * DAY * 180 ** rng.random()
        return posts + silence * (np.arange(len(posts)) > rng.uniform(0.3, 0.6) * len(posts))

    return _named(interrupted(posts[:1000]) for posts in living)


def optimum_ratio(rates: Floats, watched_seconds: Ints) -> float:
    """The delay ratio of the square-root rule on Poisson feeds whose rates it is told."""
    share = watched_seconds / watched_seconds.sum()
    return float((share @ np.sqrt(rates)) ** 2 / (share @ rates))


def _named(feeds: Iterable[Floats | Ints]) -> Histories:
    return Histories.of({str(index): times.astype(np.int64) for index, times in enumerate(feeds)})


def late_feeds(feeds: Histories, kind: str) -> Histories:
    """The feeds with one of ``LATENESS``. The same feeds always get the same lags."""
    rng = np.random.default_rng(0)
    pairs = [LATENESS[kind](rng, times) for times in feeds]
    stated, visible = (np.concatenate(parts).astype(np.int64) for parts in zip(*pairs, strict=True))
    return replace(feeds, times=visible, stated=stated)


def _cached(rng: np.random.Generator, times: Ints) -> tuple[Ints, Ints]:
    return times, times + (rng.integers(15 * MINUTE) - times) % (15 * MINUTE)


def _backdated(rng: np.random.Generator, times: Ints) -> tuple[Ints, Ints]:
    hours = rng.integers(HOUR, 12 * HOUR, len(times))
    return times - hours * (rng.random(len(times)) < 0.05), times


# Each turns a feed's times into those that its posts state, and those at which they show.
LATENESS: dict[str, Callable[[np.random.Generator, Ints], tuple[Ints, Ints]]] = {
    "none": lambda rng, times: (times, times),
    "2 minutes": lambda rng, times: (times, times + 2 * MINUTE),
    "steady": lambda rng, times: (times, times + rng.integers(15 * MINUTE + 1)),
    "cache": _cached,
    "backdated": _backdated,
    "wrong zone": lambda rng, times: (times + rng.integers(-8, 9) * HOUR, times),
    "wrong clock": lambda rng, times: (times + rng.integers(-5 * MINUTE, 5 * MINUTE), times),
}
