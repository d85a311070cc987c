"""Which pages the default method asks about, and how many."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nextpoll.arrays import Bools, Floats
from nextpoll.focus.classifier import Fit
from nextpoll.focus.settings import FocusSettings

# The budget, unless the user sets one.
MIN_BUDGET, PAGES_PER_QUESTION, MAX_BUDGET = 25, 6, 500
# Spot checks stop when this many questions of any kind have been asked.
_MIN_SPOT_CHECKS, _PAGES_PER_SPOT_CHECK = 5, 25
# Multiples of the band's width in which to ask.
_WHILE_CRAWLING, _SPOT_CHECK = 0.6, 1.5


@dataclass(frozen=True)
class QuestionPool:
    """All pages so far. ``probabilities`` are the model's after the neighbours have had a say."""

    model: Fit
    probabilities: Floats
    accepted: Bools
    askable: Bools
    # Pages by pages: whether one links to the other, which links back or lies below it.
    mutual_links: csr_array


def worth_asking(
    pool: QuestionPool, settings: FocusSettings, judged: int, asked: int, crawling: bool, most: int
) -> list[int]:
    """Choose the rows of the pool to ask about, the most useful first."""
    budget = settings.max_questions
    if budget is None:
        budget = min(max(MIN_BUDGET, judged // PAGES_PER_QUESTION), MAX_BUDGET)
    spot_checks = max(_MIN_SPOT_CHECKS, judged // _PAGES_PER_SPOT_CHECK)
    if crawling:  # Most questions are kept for the full pool.
        budget, spot_checks = min(budget * 3 // 5, judged // 5), spot_checks // 2

    low, high = settings.limits

    def doubts(probabilities: Floats, width: float) -> Floats:
        distance = np.abs(probabilities - (low + high) / 2)
        return np.asarray(np.maximum(0, width * (high - low) / 2 - distance))

    worth = doubts(pool.probabilities, _WHILE_CRAWLING if crawling else 1)
    if asked < spot_checks:
        # A rule that fits the seeds by chance is fairly sure of many wrong pages at once.
        worth += doubts(pool.probabilities, _SPOT_CHECK)
        worth += doubts(pool.model.probabilities, _SPOT_CHECK)
    if not crawling and (overview := _overview(pool)) is not None:
        worth[overview] += high - low
    return _diverse(worth * pool.askable, pool.model, min(most, budget - asked))


def _overview(pool: QuestionPool) -> int | None:
    """Find the topic's contents page. Whether it belongs is a taste that no seed shows."""
    members = pool.mutual_links @ pool.accepted.astype(np.float32)
    # Squared, so that an index of the whole site loses to one of just the topic.
    fit = members**2 / np.maximum(pool.mutual_links.sum(axis=1), 1)
    best = int(fit.argmax())
    return best if fit[best] >= max(4, pool.accepted.sum() / 3) else None


def _diverse(worth: Floats, model: Fit, count: int) -> list[int]:
    """Choose the pages worth most, where each one lessens the worth of those like it."""
    chosen: list[int] = []
    while len(chosen) < count and worth.max() > 0:
        chosen.append(int(worth.argmax()))
        likeness = model.vectors @ model.vectors[[chosen[-1]]].toarray()[0]
        worth = worth * np.clip(1 - likeness, 0.01, 1) ** 2
        worth[chosen] = 0
    return chosen
