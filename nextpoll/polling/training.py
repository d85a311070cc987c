"""Gives a policy all the training that it has."""

from collections.abc import Callable

from nextpoll.polling.histories import Histories
from nextpoll.polling.policy import Policy


def trained(
    policy: Policy, base: Histories, budget: float, progress: Callable[[str], None]
) -> Policy:
    return policy.fitted(base)
