"""Sets a study up from a dataset's posts and the user's options."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from nextpoll.errors import NextpollError
from nextpoll.feeds.tags import checked_tags
from nextpoll.scheduling.pricing import budget_per_feed
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.draws import Draws
from nextpoll.study.misdated import without_strays
from nextpoll.study.options import StudyOptions
from nextpoll.times import iso


def tagged_posts(
    posts: pl.DataFrame, tags: Sequence[str], known: Mapping[str, Sequence[str]]
) -> pl.Series:
    """Mark the posts of the feeds with any of the tags. ``known`` has each tag's feeds."""
    by_tag = {tag.casefold(): feed_ids for tag, feed_ids in known.items()}
    chosen: list[str] = []
    for tag in checked_tags(tags):
        if not by_tag.get(tag.casefold()):
            remedy = f"Choose from {', '.join(known)}" if known else "None had any"
            raise NextpollError(
                f"No feed had the tag {tag!r} when its posts were frozen. {remedy}."
            )
        chosen += by_tag[tag.casefold()]
    return posts["feed_id"].is_in(chosen) | (not tags)


def study_under(
    options: StudyOptions,
    posts: pl.DataFrame,
    feed_count: int,
    draws: Draws,
    warn: Callable[[str], None],
    usual_batch: int = 1,
) -> Study:
    batch = options.batch or usual_batch
    replayed = without_strays(posts, warn)
    budget = budget_per_feed(options.budget, options.total_budget, feed_count)
    start, end = options.period()
    settings = StudySettings(
        window=options.window,
        budget=budget,
        seed=options.seed,
        overflow=options.overflow,
        start=start,
        end=end,
        sample_size=options.sample_size,
        lag_seconds=options.lag_seconds(),
        objective=options.objective,
        tags=options.tags,
        batch=batch if batch > 1 else None,
    )
    if settings.within_period(replayed.select("time")).is_empty():
        first, last = (iso(time)[:10] for time in replayed["time"].sort().gather([0, -1]))
        raise NextpollError(
            f"No post lies in the period: they run from {first} to {last}. Change its start or end."
        )
    return Study.of(replayed, settings, draws)
