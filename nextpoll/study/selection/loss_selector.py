"""Chooses among all policies by their predicted loss: total delay plus a price per poll."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextpoll.arrays import Floats, Ints
from nextpoll.scheduling.policy import DEFAULT_PRICE
from nextpoll.scheduling.pricing import price_for
from nextpoll.study.selection.labels import by_policy
from nextpoll.times import DAY

# How much worse than the usual best a hopeless policy is does not matter, and would use up the
# trees' splits.
_WORST_RELATIVE_LOSS = 3.0


def losses(replays: pl.DataFrame, policies: Sequence[str], price: float) -> Floats:
    """Compute the losses in seconds, as a matrix of feeds by policies."""
    delay = by_policy(replays, "total_delay_seconds", policies)
    return delay + price * by_policy(replays, "requests", policies)


def spending_price(replays: pl.DataFrame, policies: Sequence[str], budget: float) -> float:
    """Find the one price at which every feed's least-loss policy, together, spends the budget."""
    delay, requests, watched = (
        by_policy(replays, column, policies)
        for column in ("total_delay_seconds", "requests", "watched_seconds")
    )

    def spend(price: float) -> float:
        best = np.arange(len(delay)), (delay + price * requests).argmin(axis=1)
        return float(requests[best].sum() / watched[best].sum() * DAY)

    return price_for(spend, budget, DEFAULT_PRICE)


@dataclass(frozen=True)
class LossSelector:
    forest: Any

    @classmethod
    def trained(cls, features: Floats, feed_losses: Floats, seed: int) -> "LossSelector":
        """Learn to predict each policy's loss, relative to that of the policy best in sum.

        Weighting a feed by that loss makes the mean in a leaf rank policies by their summed loss.
        """
        from sklearn.ensemble import RandomForestRegressor

        usual = feed_losses[:, feed_losses.sum(axis=0).argmin()]
        relative = np.minimum(feed_losses / usual[:, None], _WORST_RELATIVE_LOSS)
        forest = RandomForestRegressor(
            60, min_samples_leaf=5, max_features="sqrt", n_jobs=-1, random_state=seed
        )
        return cls(forest.fit(features, relative, sample_weight=usual).set_params(n_jobs=1))

    def choose(self, features: Floats) -> Ints:
        """Return the column of the least predicted loss, per feed."""
        return np.asarray(self.forest.predict(features).argmin(axis=1))
