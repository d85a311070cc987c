"""Checks what a user sets for a feed's schedule."""

from nextpoll.errors import NextpollError
from nextpoll.times import DAY, MINUTE, duration_seconds


def schedule_changes(
    interval: str | None, policy: str | None, weight: float | None, reset: bool = False
) -> dict[str, object]:
    """Return the columns to set. None leaves a thing as it is, or with ``reset`` undoes it."""
    changes: dict[str, object] = {}
    if reset:
        changes = {"fixed_seconds": None, "fixed_policy": None, "weight": 1.0}
    if policy is not None:
        from nextpoll.scheduling.registry import policy_named

        changes |= {"fixed_policy": policy_named(policy).name, "fixed_seconds": None}
    if interval is not None:
        seconds = changes["fixed_seconds"] = duration_seconds(interval) or 0
        if not MINUTE <= seconds <= 365 * DAY:
            raise NextpollError(f"{interval!r} cannot be an interval. Choose from 1m to 365d.")
    if weight is not None:
        if not 0.001 <= weight <= 1000:
            raise NextpollError(f"{weight:g} cannot be a weight. Choose from 0.001 to 1000.")
        changes["weight"] = weight
    return changes
