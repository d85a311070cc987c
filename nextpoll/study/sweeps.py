"""Measures how the published algorithms respond to their one parameter."""

from dataclasses import replace

import polars as pl

from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import score, summarise, with_qualities
from nextpoll.scheduling.policies.indhist import indhist
from nextpoll.scheduling.policies.moving_average import lru
from nextpoll.scheduling.policies.ttl import adaptive_ttl
from nextpoll.scheduling.replay import replay
from nextpoll.study.cohort import StudySettings

_TENTHS = [tenths / 10 for tenths in range(1, 21)]
_SWEEPS = {
    "Adaptive TTL, M": {m: adaptive_ttl(m) for m in (*_TENTHS, *range(3, 10))},
    "LRU, k": {float(k): lru(k) for k in range(2, 10)},
    "IndHist, θ": {theta: indhist(theta) for theta in _TENTHS},
}


def sweep(feeds: Histories, settings: StudySettings) -> pl.DataFrame:
    """Replay each value of each family, for a summary with qualities relative to the family."""
    families = []
    for family, policies in _SWEEPS.items():
        rows = []
        for value, policy in policies.items():
            sized = replace(policy, window=settings.window)
            summary = summarise(score(replay(sized, feeds, overflow=settings.overflow)))
            rows.append({"family": family, "value": float(value), **summary})
        families.append(with_qualities(pl.DataFrame(rows)))
    return pl.concat(families)
