"""Fits any policy as fully as it can be fitted."""

from nextpoll.scheduling.forecast.tuning import Progress, tuned
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.registry import FORECAST


def trained(
    policy: Policy, base: Histories, budget: float, progress: Progress = lambda message: None
) -> Policy:
    """Tune ``forecast`` in full, or give another policy the quick fit. Price it afterwards."""
    if policy.step is FORECAST.step:
        return tuned(policy, base, budget, progress=progress)
    return policy.fitted(base)
