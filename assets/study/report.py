"""Writes the study's report."""

import dagster as dg
import polars as pl

from assets.metadata import link
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.split import study_asset, study_of
from nextpoll.errors import NextpollError
from nextpoll.study.curve import Curve
from nextpoll.study.selection.classifiers import Predictions
from nextpoll.study.selection.planning import FEED_SUMS, Decision
from nextpoll.study.selection.strategies import Comparison
from warehouse.derived import Derived, read_derived
from warehouse.formula_escaping import defused
from warehouse.study.plans import plan_of
from warehouse.study.skipped import skipped_notice
from warehouse.workspace import Workspace

_TIMED_ASSETS = (
    *("posts", "feed_split", "fitted_policies", "replay", "parameter_sweeps", "optimum_labels"),
    *("feed_features", "classifiers", "strategy_comparison", "budget_curve", "polling_plan"),
)


@study_asset("plan", "html", "matplotlib", holds_text=False)
def report(
    context: dg.AssetExecutionContext,
    workspace: WorkspaceParam,
    feed_split: Derived,
    parameter_sweeps: Derived,
    optimum_labels: Derived,
    classifiers: Derived,
    strategy_comparison: Derived,
    budget_curve: Derived,
    polling_plan: Derived,
) -> dg.MaterializeResult[None]:
    """One offline HTML page: what to use, what it gains, and the evidence."""
    from nextpoll.study.report import page

    say(context, "Writing the report.")
    name, plan = context.partition_key, polling_plan.facts
    study = study_of(
        feed_split,
        parameter_sweeps=parameter_sweeps,
        optimum_labels=optimum_labels,
        classifiers=classifiers,
        strategy_comparison=strategy_comparison,
        budget_curve=budget_curve,
        polling_plan=polling_plan,
    )
    with workspace.database.read() as connection:
        skipped = skipped_notice(connection, name)
    if "set" not in polling_plan.table.columns:
        raise NextpollError(
            f"The study of {name!r} is from an earlier version. Repeat it with 'nextpoll run'."
        )
    scores = polling_plan.frame("scores")
    planned = polling_plan.table.select(FEED_SUMS).drop_nulls("set")
    results = page.StudyResults(
        name=name,
        snapshot=feed_split.origin["snapshot"],
        study=study,
        warnings=_warnings(workspace, name, feed_split),
        skipped=skipped,
        decision=Decision(
            plan_of(polling_plan),
            plan["strategy"],
            plan["price"],
            scores,
            plan["expected"],
            planned,
        ),
        curve=Curve(budget_curve.table, *map(budget_curve.frame, ("points", "at_budget"))),
        twelve=optimum_labels.frame("summaries"),
        labels=optimum_labels.table,
        predictions=Predictions(classifiers.table, **classifiers.facts),
        comparison=Comparison(strategy_comparison.table, strategy_comparison.frame("summaries")),
        sweeps=parameter_sweeps.table,
        step_seconds=step_seconds(context.instance, name),
    )
    path = workspace.write_report(name, page.report(results).html())
    per_feed = page.feed_table(results).with_columns(defused(pl.col(pl.String)))
    table = workspace.write_report(name, per_feed.write_csv(float_precision=3), "feeds.csv")
    answer = "\n".join(filter(None, [*page.answer(results), skipped]))
    return dg.MaterializeResult(
        metadata={"open": link(path), "answer": answer, "feeds": link(table), "path": path}
    )


def _warnings(workspace: Workspace, dataset: str, split: Derived) -> list[str]:
    """Return what the checks on this study's snapshot found."""
    found = read_derived(workspace.artifacts, "validation", dataset)
    if found is None or found.origin["snapshot"] != split.origin["snapshot"]:
        return ["The checks on this snapshot of the posts have not been run."]
    return found.table.filter(~pl.col("passed"))["message"].to_list()


def step_seconds(instance: dg.DagsterInstance, dataset: str) -> pl.DataFrame:
    """Return how long each asset's latest materialization for the dataset took."""
    rows = []
    for asset in _TIMED_ASSETS:
        partition = f"ttl-0.1|{dataset}" if asset == "replay" else dataset
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[partition])
        for record in instance.fetch_materializations(wanted, limit=1).records:
            steps = instance.get_run_step_stats(record.run_id)
            own = [step for step in steps if step.step_key.partition(".")[0] == asset]
            spans = [
                step.end_time - step.start_time for step in own if step.end_time and step.start_time
            ]
            rows.append((asset, sum(spans, 0.0)))
    return pl.DataFrame(rows, {"step": pl.String, "seconds": pl.Float64}, orient="row")
