"""Works out what a budget buys, and chooses the plan that the live poller follows."""

import dagster as dg
import polars as pl

from assets.io_manager import desk_of, result
from assets.metadata import shown
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.policies import policies_of
from assets.study.replay import load_replays, replay
from assets.study.split import study_asset, study_of
from nextpoll.study import curve
from nextpoll.study.selection.planning import decide
from warehouse.derived import Derived
from warehouse.study.plans import plan_parts
from warehouse.study.shelf import CURVE_REPLAYS


@study_asset("plan", "numba", deps=[replay], holds_text=False)
def budget_curve(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    feed_split: Derived,
    fitted_policies: Derived,
) -> dg.MaterializeResult[Derived]:
    """One row per holdout feed, policy and price: delay against requests."""
    from nextpoll.study.report.budget import curve_panel, policy_table

    say(context, "Drawing the budget curve.")
    study = study_of(feed_split, fitted_policies=fitted_policies)
    policies = list(policies_of(fitted_policies).values())
    desk = desk_of(workspace, context.run, context.partition_key)
    replays, known = load_replays(desk, feed_split, policies), _known(desk.read(CURVE_REPLAYS))
    usual_prices = fitted_policies.facts.get("usual_prices")
    found = curve.budget_curve(study, policies, *replays, usual_prices, known)
    desk.write(CURVE_REPLAYS, _stored(known, feed_split))
    facts = {"points": found.points.to_dicts(), "at_budget": found.at_budget.to_dicts()}
    return result(
        Derived(found.feeds, feed_split.origin, facts),
        curve=shown(curve_panel(found.points)),
        at_the_budget=shown(policy_table(found.at_budget)),
    )


@study_asset("plan", "scikitlearn", deps=[replay], holds_text=False)
def polling_plan(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    feed_split: Derived,
    fitted_policies: Derived,
    feed_features: Derived,
) -> dg.MaterializeResult[Derived]:
    """One row per feed: the policy and price for live polling, as won on validation feeds."""
    from nextpoll.study.report.plan import scores_table

    say(context, "Choosing the polling plan.")
    study = study_of(feed_split, fitted_policies=fitted_policies, feed_features=feed_features)
    policies = policies_of(fitted_policies)
    desk = desk_of(workspace, context.run, context.partition_key)
    feeds, _ = load_replays(desk, feed_split, policies.values())
    decision = decide(study, policies, feeds, feed_features.table, feed_split.facts["feed_ids"])
    table, facts = plan_parts(decision.plan)
    table = table.join(decision.feeds, "feed_id", "left", maintain_order="left")
    facts |= {
        "strategy": decision.strategy,
        "price": decision.price,
        "scores": decision.scores.to_dicts(),
        "expected": decision.expected,
    }
    if desk.record().is_sample:
        facts["is_sample"] = True
    return result(
        Derived(table, feed_split.origin, facts),
        strategy=decision.strategy,
        delay_ratio=decision.expected["delay_ratio"],
        feeds_by_policy=dict(table.group_by("policy").agg(pl.len()).iter_rows()),
        scores=shown(scores_table(decision, study.settings.objective)),
    )


def _known(stored: Derived | None) -> curve.Known:
    if stored is None:
        return {}
    return {
        key: (stored.table.filter(key=key).drop("key"), summary)
        for key, summary in stored.facts.items()
    }


def _stored(known: curve.Known, split: Derived) -> Derived:
    table = pl.concat(feeds.with_columns(key=pl.lit(key)) for key, (feeds, _) in known.items())
    return Derived(table, split.origin, {key: summary for key, (_, summary) in known.items()})
