"""Decides a study's feeds and settings. Every later stage inherits both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import dagster as dg

from assets.io_manager import result
from assets.partitions import DATASETS
from assets.progress import say, warn
from nextpoll.errors import NextpollError
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.draws import Draws
from nextpoll.study.options import StudyOptions
from nextpoll.study.record import code_version
from nextpoll.study.setting_up import study_under, tagged_posts
from warehouse.derived import Derived
from warehouse.study.shelf import belongs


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
        code_version=code_version(),
        deps=deps,
        metadata={"holds_text": holds_text, **metadata},
    )


@study_asset("replay", "polars", holds_text=False)
def feed_split(
    context: dg.AssetExecutionContext, config: StudyConfig, posts: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per eligible feed, with its post times: 60% base feeds and 40% holdout."""
    table = posts.table.filter(tagged_posts(posts.table, config.tags, posts.facts.get("tags", {})))
    feed_ids = table["feed_id"].unique().to_list()
    draws = Draws.of(config.seed, posts.facts.get("draws"), feed_ids)
    batch = _usual_batch(posts.facts.get("platform"))
    study = study_under(config, table, len(feed_ids), draws, partial(warn, context), batch)
    base, holdout = len(study.base), len(study.holdout)
    say(context, f"Studying {base + holdout:,} of {len(feed_ids):,} feeds; {holdout:,} held out.")
    origin = {**posts.origin, "settings": asdict(study.settings)}
    facts = {"config": config.model_dump(), "feed_ids": draws.ordered(feed_ids, "rows")}
    if draws.places:
        facts["draws"] = posts.facts["draws"]
    return result(Derived(study.frame(), origin, facts), base_feeds=base, holdout_feeds=holdout)


def _usual_batch(collected: Mapping[str, Any] | None) -> int:
    """Return how many feeds share a probe where the snapshot's posts were collected."""
    if not collected:
        return 1
    from scrapers.platforms.registry import APIS

    batching = APIS[collected["name"]].batching if collected["name"] in APIS else None
    return min(batching.size, int(collected["feeds_per_server"])) if batching else 1


def study_of(split: Derived, **others: Derived) -> Study:
    """Return the study, once it is certain that the other inputs belong to it."""
    for name, other in others.items():
        if not belongs(other, split):
            raise NextpollError(
                f"{name} and feed_split come from different snapshots or settings, and are never "
                "mixed. Materialize the stale one, or launch the job 'study'."
            )
    settings = StudySettings(**split.origin["settings"])
    draws = Draws.of(settings.seed, split.facts.get("draws"), split.facts["feed_ids"])
    return Study.from_frame(split.table, settings, draws)
