"""Writes the study's report."""

from dataclasses import replace

import dagster as dg
import polars as pl

from assets.io_manager import STUDY_TAG, desk_of
from assets.metadata import link
from assets.progress import say
from assets.resources import WorkspaceParam
from assets.study.split import study_asset, study_of
from nextpoll.errors import NextpollError
from nextpoll.study.curve import Curve
from nextpoll.study.selection.classifiers import Predictions
from nextpoll.study.selection.planning import FEED_SUMS, Decision
from nextpoll.study.selection.strategies import Comparison
from warehouse.derived import Derived
from warehouse.formula_escaping import defused
from warehouse.study.desks import Desk
from warehouse.study.plans import plan_of
from warehouse.study.shelf import FIGURES, belongs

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
    desk = desk_of(workspace, context.run, name)
    record = desk.record()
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
        warnings=_warnings(desk, feed_split),
        record=record,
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
        step_seconds=step_seconds(context.instance, name, record.study_id),
    )
    shared = desk.read(FIGURES)
    drawn = dict(shared.table.iter_rows()) if shared else {}
    pages = page.report(results).files(drawn)
    figures = pl.DataFrame({"key": list(drawn), "svg": list(drawn.values())})
    desk.write(FIGURES, Derived(figures, feed_split.origin))
    per_feed = page.feed_table(results).with_columns(defused(pl.col(pl.String)))
    pages["feeds.csv"] = per_feed.write_csv(float_precision=3).encode()
    answer = list(filter(None, [*page.answer(results), record.skipped]))
    path = desk.finish(replace(record, answer=answer), pages) / "index.html"
    table, said = link(path.with_name("feeds.csv")), "\n".join(answer)
    return dg.MaterializeResult(
        metadata={
            "open": link(path),
            "answer": said,
            "feeds": table,
            "path": path,
            "study": record.study_id,
        }
    )


def _warnings(desk: Desk, split: Derived) -> dict[str, float]:
    """Return what the checks on this study's snapshot found, and in what share of the data."""
    found = desk.read("validation")
    if found is None or not belongs(found, split):
        return {"The checks on this snapshot of the posts have not been run.": 1.0}
    failed = found.table.filter(~pl.col("passed")).to_dicts()
    return {row["message"]: row.get("share", 1.0) for row in failed}


def step_seconds(instance: dg.DagsterInstance, dataset: str, study_id: str = "") -> pl.DataFrame:
    """Return how long each asset took in the study's runs, or else when it last ran."""
    spent: dict[str, dict[str, float]] = {}

    def seconds_in(run_id: str) -> dict[str, float]:
        if run_id not in spent:
            own = spent[run_id] = {}
            for step in instance.get_run_step_stats(run_id):
                if step.end_time and step.start_time:
                    asset = step.step_key.partition(".")[0]
                    own[asset] = own.get(asset, 0.0) + step.end_time - step.start_time
        return spent[run_id]

    def latest_runs(asset: str) -> list[str]:
        partition = f"ttl-0.1|{dataset}" if asset == "replay" else dataset
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[partition])
        return [each.run_id for each in instance.fetch_materializations(wanted, limit=1).records]

    stages = instance.get_run_ids(dg.RunsFilter(tags={STUDY_TAG: study_id}))
    rows = [
        (asset, sum(spans))
        for asset in _TIMED_ASSETS
        if (
            spans := [s[asset] for s in map(seconds_in, stages or latest_runs(asset)) if asset in s]
        )
    ]
    return pl.DataFrame(rows, {"step": pl.String, "seconds": pl.Float64}, orient="row")
