"""Which feeds a study covers, and under which settings. Every later stage inherits both."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.io_manager import result
from assets.partitions import DATASETS
from assets.progress import say, warn
from nextpoll.errors import NextpollError
from nextpoll.scheduling.policy import DEFAULT_WINDOW
from nextpoll.scheduling.pricing import budget_per_feed
from nextpoll.study.cohort import Settings, Study
from nextpoll.study.misdated import without_strays
from nextpoll.times import iso
from warehouse.derived import Derived


class StudyConfig(dg.Config):
    window: int = Field(
        default=DEFAULT_WINDOW, ge=1, description="The source's page size, in posts."
    )
    budget: float | None = Field(
        default=None, description="Polls per feed per day; 6 unless given."
    )
    total_budget: float | None = Field(
        default=None,
        description="Requests per day for all of the dataset's feeds, in place of budget.",
    )
    seed: int = Field(default=0, ge=0, description="Decides the split, the samples and the models.")
    overflow: Literal["none", "pages", "lose"] = Field(
        default="none",
        description="What more than a window of new posts costs: nothing, pages or posts.",
    )
    start: str | None = Field(default=None, description="Use posts from this ISO 8601 time on.")
    end: str | None = Field(default=None, description="Use posts before this ISO 8601 time.")
    sample_size: int | None = Field(
        default=None, ge=1, description="Study at most this many feeds."
    )

    def check(self) -> None:
        """Refuse, before any work, what can be refused without knowing the number of feeds."""
        if self.total_budget is None or self.budget is not None:
            budget_per_feed(self.budget, self.total_budget, feed_count=1)
        self._period()

    def settings(self, feed_count: int) -> Settings:
        budget = budget_per_feed(self.budget, self.total_budget, feed_count)
        return Settings(
            self.window, budget, self.seed, self.overflow, *self._period(), self.sample_size
        )

    def _period(self) -> tuple[int | None, int | None]:
        start, end = _seconds("start", self.start), _seconds("end", self.end)
        if start is not None and end is not None and start >= end:
            raise NextpollError(
                f"The period from {self.start} until before {self.end} is empty. Give a later end."
            )
        return start, end


def study_asset(
    group: str, *kinds: str, deps: Sequence[dg.AssetsDefinition] = ()
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """``dg.asset`` for a table that is derived from one dataset."""
    return dg.asset(
        partitions_def=DATASETS,
        group_name=group,
        kinds=set(kinds),
        code_version="1",
        deps=deps,
    )


@study_asset("replay", "polars")
def feed_split(
    context: dg.AssetExecutionContext, config: StudyConfig, posts: Derived
) -> dg.MaterializeResult[Derived]:
    """One row per eligible feed, with its post times: 60% base feeds and 40% holdout."""
    feed_ids = posts.table["feed_id"].unique().sort().to_list()
    replayed = without_strays(posts.table, partial(warn, context))
    settings = config.settings(len(feed_ids))
    if settings.within_period(replayed.select("time")).is_empty():
        first, last = (iso(time)[:10] for time in replayed["time"].sort().gather([0, -1]))
        raise NextpollError(
            f"No post lies in the period: they run from {first} to {last}. Change its start or end."
        )
    study = Study.of(replayed, settings)
    base, holdout = len(study.base), len(study.holdout)
    say(context, f"Studying {base + holdout:,} of {len(feed_ids):,} feeds; {holdout:,} held out.")
    origin = {**posts.origin, "settings": asdict(study.settings)}
    facts = {"config": config.model_dump(), "feed_ids": feed_ids}
    return result(Derived(study.frame(), origin, facts), base_feeds=base, holdout_feeds=holdout)


def study_of(split: Derived, **others: Derived) -> Study:
    """The study, once it is certain that the other inputs belong to it."""
    for name, other in others.items():
        if any(split.origin[key] != value for key, value in other.origin.items()):
            raise NextpollError(
                f"{name} and feed_split come from different snapshots or settings, and are never "
                "mixed. Materialize the stale one, or launch the job 'study'."
            )
    return Study.from_frame(split.table, Settings(**split.origin["settings"]))


def _seconds(name: str, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise NextpollError(
            f"The {name} {text!r} is not a time. Write it like 2024-03-01 or 2024-03-01T12:00:00Z."
        ) from None
    return int((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())
