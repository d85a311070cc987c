"""Which policy, with which constants and price, the live poller uses for each feed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nextpoll.scheduling.policy import FIRST_FORMAT, Policy
from nextpoll.scheduling.registry import policy_named

DEFAULT_POLICY = "forecast"


@dataclass(frozen=True, eq=False)
class PollingPlan:
    """Each feed's policy, with the mean delay predicted at ``budget`` polls per feed per day."""

    assigned: Mapping[str, str]
    policies: Mapping[str, Policy]
    budget: float
    predicted_delay_seconds: float

    def policy_for(self, feed_id: str) -> Policy:
        """Return a feed's policy. One that is newer than the plan gets the fitted default."""
        return self.policies[self.assigned.get(feed_id, DEFAULT_POLICY)]


def to_records(policies: Iterable[Policy]) -> list[dict[str, Any]]:
    """All that fitting and pricing may change, as plain values."""
    return [
        {
            "policy": policy.name,
            "format": policy.format,
            "price": float(policy.price),
            "window": policy.window,
            "objective": policy.objective,
            "constants": policy.constants.tolist(),
        }
        for policy in policies
    ]


def from_records(records: Iterable[Mapping[str, Any]]) -> dict[str, Policy]:
    """Restore policies by name. Constants of another format give way to the shipped ones."""
    policies = {}
    for record in records:
        policy = policy_named(record["policy"])
        if record.get("format", FIRST_FORMAT) in (policy.format, *policy.grown_from):
            policy = replace(policy, constants=np.array(record["constants"], np.float64))
        policies[policy.name] = replace(
            policy,
            price=record["price"],
            window=record["window"],
            objective=record.get("objective", "posts"),
        )
    return policies
