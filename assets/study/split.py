"""Decides a study's feeds and settings. Every later stage inherits both."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import dagster as dg

from assets.io_manager import result
from assets.partitions import DATASETS
from assets.progress import say, warn
from nextpoll.errors import NextpollError
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.options import StudyOptions
from nextpoll.study.setting_up import study_under
from warehouse.derived import Derived


class StudyConfig(dg.Config, StudyOptions):
    """The settings of a study."""


def study_asset(
    group: str,
    *kinds: str,
    deps: Sequence[dg.AssetsDefinition] = (),
    holds_text: bool,
    **metadata: Any,
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """Return ``dg.asset`` for a table that is derived from one dataset."""
    return dg.asset(
        partitions_def=DATASETS,
        group_name=group,
        kinds=set(kinds),
        code_version="1",
        deps=deps,
        metadata={"holds_text": holds_text, **metadata},
    )


@study_asset("replay", "polars", holds_text=False)
def feed_split(
    context: dg.AssetExecutionContext, config: StudyConfig, posts: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per eligible feed, with its post times: 60% base feeds and 40% holdout."""
    feed_ids = posts.table["feed_id"].unique().sort().to_list()
    study = study_under(config, posts.table, len(feed_ids), partial(warn, context))
    base, holdout = len(study.base), len(study.holdout)
    say(context, f"Studying {base + holdout:,} of {len(feed_ids):,} feeds; {holdout:,} held out.")
    origin = {**posts.origin, "settings": asdict(study.settings)}
    facts = {"config": config.model_dump(), "feed_ids": feed_ids}
    return result(Derived(study.frame(), origin, facts), base_feeds=base, holdout_feeds=holdout)


def study_of(split: Derived, **others: Derived) -> Study:
    """Return the study, once it is certain that the other inputs belong to it."""
    for name, other in others.items():
        if any(split.origin[key] != value for key, value in other.origin.items()):
            raise NextpollError(
                f"{name} and feed_split come from different snapshots or settings, and are never "
                "mixed. Materialize the stale one, or launch the job 'study'."
            )
    return Study.from_frame(split.table, StudySettings(**split.origin["settings"]))
