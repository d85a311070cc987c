"""Fits the policies to a dataset's base feeds, and prices them for its budget."""

from dataclasses import replace
from functools import partial

import dagster as dg
import polars as pl

from assets.io_manager import desk_of, result
from assets.metadata import shown
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.split import study_asset, study_of
from nextpoll.reports.page import Table
from nextpoll.scheduling.forecast import tuning
from nextpoll.scheduling.plan import DEFAULT_POLICY, from_records, to_records
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.registry import POLICIES
from nextpoll.study.fitting import Fits, usual_fits
from nextpoll.study.record import TUNING
from warehouse.derived import Derived
from warehouse.study.shelf import FITS, suits


@study_asset("replay", "numba", holds_text=False)
def forecast_tuning(
    context: dg.AssetExecutionContext, feed_split: Derived
) -> dg.MaterializeResult[Derived]:
    """Optional, and takes minutes: all of the forecast policy's constants, tuned on base feeds."""
    study = study_of(feed_split)
    policy = replace(
        POLICIES[DEFAULT_POLICY], window=study.settings.window, objective=study.settings.objective
    )
    tuned = tuning.tuned(
        policy, study.fitting, study.settings.budget, progress=partial(say, context)
    )
    return result(_stored([tuned], feed_split), feeds=len(study.fitting), price=tuned.price)


@study_asset(
    "replay", "numba", deps=[forecast_tuning], optional_deps=["forecast_tuning"], holds_text=False
)
def fitted_policies(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, feed_split: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per policy: its constants, and the price of a poll at which it spends the budget."""
    say(context, "Fitting and pricing the policies.")
    study = study_of(feed_split)
    desk = desk_of(workspace, context.run, context.partition_key)
    full = desk.read(TUNING)
    tuned = policies_of(full) if full and suits(full, study.settings.seed) else {}
    further = desk.policy_names(feed_split.facts["config"].get("policies", ()))
    earlier = desk.read(FITS)
    fits = Fits(policies_of(earlier) if earlier else usual_fits(study), tuned)
    desk.write(FITS, _stored(list(fits.usual.values()), feed_split))
    stored = _stored(fits.priced_for(study, further), feed_split, usual_prices=fits.usual_prices)
    prices = Table(stored.table.filter("priced").select("policy", "price"))
    return result(stored, prices=shown(prices), uses_full_tuning=bool(tuned))


def policies_of(stored: Derived) -> dict[str, Policy]:
    return from_records(stored.facts["policies"])


def _stored(policies: list[Policy], split: Derived, **facts: object) -> Derived:
    rows = [(policy.name, policy.priced, float(policy.price)) for policy in policies]
    table = pl.DataFrame(rows, ["policy", "priced", "price"], orient="row")
    return Derived(table, split.origin, {"policies": to_records(policies), **facts})
