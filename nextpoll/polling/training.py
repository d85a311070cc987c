"""Fits any policy as fully as it can be fitted."""

from nextpoll.polling.forecast.tuning import Progress, tuned
from nextpoll.polling.histories import Histories
from nextpoll.polling.policy import Policy
from nextpoll.polling.registry import FORECAST


def trained(
    policy: Policy, base: Histories, budget: float, progress: Progress = lambda message: None
) -> Policy:
    """The full tuning for ``forecast``, and the quick fit for the others. Price it afterwards."""
    if policy.step is FORECAST.step:
        return tuned(policy, base, budget, progress=progress)
    return policy.fitted(base)
