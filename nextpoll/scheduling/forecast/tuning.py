"""The full tuning: trains the network, then searches the other constants by replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.cores import on_all_cores
from nextpoll.scheduling.forecast.layout import KNOBS, NETWORK
from nextpoll.scheduling.forecast.network import Examples, examples_from, trained
from nextpoll.scheduling.forecast.step import step
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import priced
from nextpoll.scheduling.replay import replay
from nextpoll.times import DAY

Progress = Callable[[str], None]

# The constants begin with the knobs, which are searched, and then the network's weights.
_KNOBS = KNOBS.itemsize // 8
_NETWORK = slice(_KNOBS, _KNOBS + NETWORK.itemsize // 8)
# How much the search changes a knob's logarithm at random, where that is not the usual.
_USUAL_SPREAD = 0.5
_SPREADS = {"gain": 0.12, "end_price": 0.07, "sooner": 0.03, "horizon_polls": 0, "beat_share": 0}

# Work is counted in polls, so that the result does not depend on the machine's speed.
_SEARCH_POLLS = 40_000_000
_MOST_PASSES = 300  # Over a small training set.
_SAMPLE_POLLS = 1_500_000  # For finding the price, and for validation.
# One trial replays at most this much of one feed.
_STRETCH_POLLS = 4_000
_STRETCH_POSTS = 5_000
_EXAMPLES = 300_000
_FEWEST_FEEDS = 12
# The search's trials per step, the size of its first step, and its pull back to where it began.
_PAIRS_PER_ROUND = 48
_SEARCH_RATE = 0.07
_SEARCH_PULL = 0.02


@dataclass(frozen=True, eq=False)
class TuningTask:
    """Feeds, with the policy fitted and priced for them, and its budget."""

    policy: Policy
    feeds: Histories
    budget: float

    def using(self, constants: Floats, price_factor: float = 1.0) -> Policy:
        """Return the policy with other tuned constants, but its own profiles."""
        mixed = np.concatenate([constants[: _NETWORK.stop], self.policy.constants[_NETWORK.stop :]])
        return replace(self.policy, constants=mixed, price=self.policy.price * price_factor)

    def stretch(self, rng: np.random.Generator) -> Ints:
        """Return a random feed, cut to a random part if it is long."""
        posts = self.feeds[int(rng.integers(len(self.feeds)))]
        span = _STRETCH_POLLS / self.budget * DAY
        latest = min(np.searchsorted(posts, posts[-1] - span), len(posts) - 2 * WARM_UP_POSTS)
        start = rng.integers(max(latest, len(posts) - _STRETCH_POSTS, 0) + 1)
        end = max(int(np.searchsorted(posts, posts[start] + span)), start + 2 * WARM_UP_POSTS)
        return posts[start : min(end, start + _STRETCH_POSTS)]


def tuned(
    policy: Policy,
    base: Histories,
    budget: float,
    *,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = lambda message: None,
) -> Policy:
    """Fit all of ``forecast``'s constants to the base feeds. Other policies get the quick fit.

    Each stage learns on two thirds of the feeds, and is kept only if it lowers the loss on the
    rest. So a small or odd training set leaves the constants as they were. ``effort`` scales the
    work. Price the result afterwards.
    """
    policy = policy.fitted(base)
    if policy.step is not step:
        return policy
    if len(base) < _FEWEST_FEEDS:
        progress(f"With fewer than {_FEWEST_FEEDS} feeds, only the profiles are fitted.")
        return policy
    base, rng = base.as_stated(), np.random.default_rng(seed)
    order = rng.permutation(len(base))
    learning, checking = base.take(order[len(base) // 3 :]), base.take(order[: len(base) // 3])
    checking = _at_most(checking, budget)
    progress("Finding the price of a poll.")
    policy = priced(policy, _at_most(base.take(order), budget), budget)
    task = TuningTask(policy, learning, budget)
    polls = _polls(learning, budget).sum()

    progress("Training the network.")
    examples = harvest(task, policy.constants, int(effort * min(_EXAMPLES, 2 * polls)), rng)
    constants = retrained(policy.constants, examples, passes=8, rate=0.002, pull=0.5, rng=rng)
    policy = _better(policy, task.using(constants), checking, progress)

    progress("Searching the other constants by replay.")
    work = effort * min(_SEARCH_POLLS, _MOST_PASSES * polls)
    constants = searched([task], policy.constants, work, rng, progress)
    return _better(policy, task.using(constants), checking, progress)


def harvest(
    task: TuningTask,
    constants: Floats,
    count: int,
    rng: np.random.Generator,
    warm_up: int = WARM_UP_POSTS,
) -> Examples:
    """Collect about ``count`` examples, at prices around the task's."""
    polls = _polls(task.feeds, task.budget)
    every = int(np.clip(polls.sum() // max(count, 1), 1, 8))
    parts: list[Examples] = []
    found = 0
    while found <= count:
        for index in rng.permutation(len(polls)):
            policy = task.using(constants, np.exp(rng.normal(0, 0.7)))
            parts.append(examples_from(policy, task.feeds[index], warm_up, every, count // 10 + 1))
            found += len(parts[-1]) + 1
            if found > count:
                break
    return np.concatenate(parts)


def retrained(
    constants: Floats,
    examples: Examples,
    passes: int,
    rate: float,
    pull: float,
    rng: np.random.Generator,
) -> Floats:
    result = constants.copy()
    result[_NETWORK] = trained(constants[_NETWORK], examples, passes, rate, pull, rng)
    return result


def searched(
    tasks: Sequence[TuningTask],
    constants: Floats,
    polls: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Search the knobs: replay a stretch with opposite random changes, and follow the better.

    Every stretch gets a change of its own, which tells far more than one change tried on all.
    """
    spread = np.full(_KNOBS, _USUAL_SPREAD)
    for name, own in _SPREADS.items():
        spread.view(KNOBS)[name] = own
    position = np.zeros(_KNOBS)

    def constants_at(point: Floats) -> Floats:
        moved = constants.copy()
        moved[:_KNOBS] *= np.exp(point * spread)
        return moved

    def compare(
        task: TuningTask, posts: Ints, change: Floats, price_factor: float
    ) -> tuple[float, float]:
        """Return how much more the change loses than its opposite, and the mean loss, both in
        polls.
        """
        feed = Histories.of({"": posts})
        more, less = (
            _losses(task.using(constants_at(position + sign * change), price_factor), feed)[0]
            for sign in (1, -1)
        )
        return more - less, (more + less) / 2

    def compare_all(trials: list[tuple[TuningTask, Ints, Floats, float]]) -> Floats:
        return np.array(on_all_cores(lambda trial: compare(*trial), trials))

    # Tasks with short feeds are drawn more often, so that all get the same share of the work.
    odds = np.array([1 / _polls(t.feeds, t.budget).clip(max=_STRETCH_POLLS).mean() for t in tasks])
    spent, tenths = 0.0, 0
    while spent < polls:
        changes = rng.standard_normal((_PAIRS_PER_ROUND, _KNOBS))
        drawn = rng.choice(len(tasks), len(changes), p=odds / odds.sum())
        trials = [
            (tasks[index], tasks[index].stretch(rng), change, np.exp(rng.normal(0, 0.3)))
            for index, change in zip(drawn, changes, strict=True)
        ]
        differences, losses = compare_all(trials).T
        limit = np.quantile(np.abs(differences), 0.95)  # One odd feed must not steer.
        differences = differences.clip(-limit, limit)
        slope = differences @ changes / (np.linalg.norm(differences) + 1e-9)
        position -= _SEARCH_RATE * (1 - spent / polls) * (slope + _SEARCH_PULL * position)
        # Half of a loss is polls, and there were two replays. Posts and setting up cost too.
        spent += losses.sum() + sum(100 + len(posts) / 4 for _, posts, _, _ in trials)
        if (done := min(int(10 * spent / polls), 10)) > tenths:
            tenths = done
            progress(f"Searched {tenths}0%.")
    return constants_at(position)


def _losses(policy: Policy, feeds: Histories) -> Floats:
    """Return each feed's polls plus its delay over the price."""
    outcome = replay(policy, feeds)
    per_post = outcome.delay_seconds.clip(0) / policy.price + outcome.requests
    return np.add.reduceat(per_post, feeds.offsets[:-1])


def _better(old: Policy, new: Policy, feeds: Histories, progress: Progress) -> Policy:
    """Choose the new policy only if its gain on these feeds exceeds its standard error."""
    prices = old.price * np.array([0.9, 1, 1.1])  # Their mean evens out luck.
    before, after = (
        sum(_losses(replace(policy, price=price), feeds) for price in prices)
        for policy in (old, new)
    )
    gains = np.subtract(before, after)
    keep = gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains))
    change, verdict = -gains.sum() / np.sum(before), "kept" if keep else "not kept"
    progress(f"The loss on validation feeds changed by {change:+.2%}: {verdict}.")
    return new if keep else old


def _polls(feeds: Histories, budget: float) -> Floats:
    """Estimate the work of replaying each feed."""
    days = (feeds.times[feeds.offsets[1:] - 1] - feeds.times[feeds.offsets[:-1]]) / DAY
    return np.asarray(days * budget + feeds.post_counts / 10)


def _at_most(feeds: Histories, budget: float) -> Histories:
    count = int(np.searchsorted(np.cumsum(_polls(feeds, budget)), _SAMPLE_POLLS))
    return feeds.take(range(min(max(count, _FEWEST_FEEDS), len(feeds))))
