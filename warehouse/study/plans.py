"""The stored form of a dataset's polling plan."""

from typing import Any

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.scheduling.plan import PollingPlan, from_records, to_records
from warehouse.artifacts import Artifacts, DamagedArtifactError
from warehouse.derived import Derived, derived_path, read_derived


def plan_parts(plan: PollingPlan) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Split a plan into the table and the facts of the ``polling_plan`` asset."""
    rows = [(feed_id, name, plan.policies[name].price) for feed_id, name in plan.assigned.items()]
    table = pl.DataFrame(rows, ["feed_id", "policy", "price"], orient="row")
    facts = {
        "policies": to_records(plan.policies.values()),
        "budget": plan.budget,
        "predicted_delay_seconds": plan.predicted_delay_seconds,
    }
    return table, facts


def plan_of(stored: Derived) -> PollingPlan:
    return PollingPlan(
        dict(stored.table.select("feed_id", "policy").iter_rows()),
        from_records(stored.facts["policies"]),
        stored.facts["budget"],
        stored.facts["predicted_delay_seconds"],
    )


def plan_to_follow(artifacts: Artifacts, dataset: str) -> Derived | None:
    """Read the stored plan, unless it is the built-in sample's, which suits no other feeds."""
    stored = read_derived(artifacts, "polling_plan", dataset)
    return None if stored is None or stored.facts.get("is_sample") else stored


def read_plan(artifacts: Artifacts, dataset: str) -> PollingPlan | None:
    """Read the dataset's plan, or return None if no study has made one."""
    stored = plan_to_follow(artifacts, dataset)
    with artifacts.parsing(derived_path("polling_plan", dataset)):
        try:
            return None if stored is None else plan_of(stored)
        except NextpollError as error:  # A policy of the user's own has gone, or no longer loads.
            raise DamagedArtifactError(f"The plan of {dataset!r} cannot be used. {error}") from None
