"""The published study: label each feed with its best algorithm, predict that, and compare."""

import dagster as dg
import polars as pl
from pydantic import Field

from assets.io_manager import desk_of, result
from assets.metadata import shown
from assets.progress import say, warn
from assets.resources import WorkspaceParam
from assets.study.replay import load_replays, replay
from assets.study.split import study_asset, study_of
from nextpoll.reports.page import Table
from nextpoll.study.cohort import bounded_sample
from nextpoll.study.selection import evaluation, features, labels, strategies
from nextpoll.study.selection.classifiers import MAIN_MODEL, classify
from nextpoll.study.sweeps import sweep
from warehouse.derived import Derived
from warehouse.study.snapshots import Snapshot

_QUICK_SWEEP_DAYS = 60_000


class SweepConfig(dg.Config):
    all_feeds: bool = Field(
        default=False, description="Sweep over every base feed, not over a sample."
    )


@study_asset("replay", "numba", holds_text=False)
def parameter_sweeps(
    context: dg.AssetExecutionContext, config: SweepConfig, feed_split: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per value of Adaptive TTL's M, LRU's k and IndHist's θ, replayed on base feeds."""
    study = study_of(feed_split)
    sample = bounded_sample(study.base, _QUICK_SWEEP_DAYS, study.draws)
    feeds = study.base if config.all_feeds else sample
    say(context, f"Sweeping the parameters over {len(feeds):,} base feeds.")
    table = sweep(feeds, study.settings)
    best = table.filter(pl.col("feeds_quality") == 1).select("family", "value", "delay_ratio")
    stored = Derived(table, feed_split.origin, {"feeds": len(feeds), "all_feeds": config.all_feeds})
    return result(stored, feeds=len(feeds), best_values=shown(Table(best)))


@study_asset("selection", "polars", deps=[replay], holds_text=False)
def optimum_labels(
    context: dg.AssetExecutionContext, workspace: WorkspaceParam, feed_split: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per feed and protocol: each of the twelve algorithms' quality, and the best."""
    twelve = study_of(feed_split).twelve
    feeds, summaries = load_replays(
        desk_of(workspace, context.run, context.partition_key), feed_split, twelve
    )
    table = labels.optimum_labels(feeds)
    counts = table.filter(protocol="forward")["label"].value_counts(sort=True, name="feeds")
    stored = Derived(table, feed_split.origin, {"summaries": summaries.to_dicts()})
    return result(stored, forward_labels=shown(Table(counts)))


@study_asset("selection", "numpy", holds_text=True)
def feed_features(
    context: dg.AssetExecutionContext, posts: Snapshot, feed_split: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per feed and protocol: 830 numbers about its post times, and its words' weights."""
    say(context, "Computing features.")
    table = features.feed_features(study_of(feed_split, posts=posts), posts.table, posts.texts)
    return result(Derived(table, feed_split.origin), groups=features.FEATURE_GROUPS)


@study_asset("selection", "scikitlearn", "xgboost", holds_text=False)
def classifiers(
    context: dg.AssetExecutionContext,
    feed_split: Derived,
    feed_features: Derived,
    optimum_labels: Derived,
) -> dg.MaterializeResult[Derived]:
    """One row per holdout feed, protocol and model: the probability of each algorithm."""
    from nextpoll.study.report.classifiers import confusion_panel, overview_table

    say(context, "Training the classifiers.")
    study = study_of(feed_split, feed_features=feed_features, optimum_labels=optimum_labels)
    found = classify(
        features.upgraded(feed_features.table), optimum_labels.table, study.settings.seed
    )
    facts = {"skipped": found.skipped, "importance": found.importance}
    stored = Derived(found.table, feed_split.origin, facts)
    if found.table.is_empty():
        warn(context, found.skipped[0])
        return result(stored, skipped=found.skipped[0])
    main = found.table.filter(model=MAIN_MODEL, protocol="forward")
    return result(
        stored,
        accuracy=shown(overview_table(evaluation.overview(found.table))),
        confusion=shown(confusion_panel(main, "forward")),
    )


@study_asset("selection", "numba", "polars", holds_text=False)
def strategy_comparison(
    feed_split: Derived, optimum_labels: Derived, classifiers: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per holdout feed, protocol and strategy: the algorithm chosen and its quality."""
    from nextpoll.study.report.strategies import strategy_table

    study = study_of(feed_split, optimum_labels=optimum_labels, classifiers=classifiers)
    summaries = optimum_labels.frame("summaries")
    found = strategies.compare(study, summaries, optimum_labels.table, classifiers.table)
    return result(
        Derived(found.choices, feed_split.origin, {"summaries": found.summaries.to_dicts()}),
        forward=shown(strategy_table(found, "forward")),
        published=shown(strategy_table(found, "published")),
    )
