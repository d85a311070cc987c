"""Measures what would skew a study, by post, by feed and by day. Input is a sorted snapshot."""

import polars as pl

from nextpoll.times import DAY

_LEAST_POSTS = 20  # With fewer, a feed's shares are chance.
_USUAL_DAYS = 7
_SAME_MOMENT_SECONDS = 2

_TIME, _PUBLISHED = pl.col("time"), pl.col("published_at")
_SAME_FEED = (pl.col("feed_id") == pl.col("feed_id").shift()).fill_null(False)
_GAP = pl.when(_SAME_FEED).then(_TIME.diff())


def post_measures(posts: pl.DataFrame) -> pl.DataFrame:
    measured = posts.with_columns(
        identity=pl.struct("feed_id", "post_id").hash(),
        gap_seconds=_GAP,
        seconds_ahead=_PUBLISHED - pl.col("first_seen_at"),
    )
    tied = (pl.col("gap_seconds") == 0) | (pl.col("gap_seconds").shift(-1) == 0)
    moment = ("feed_id", "time")
    # Without text, the sign is a post with an id beside one whose id had to be derived.
    derived = pl.col("post_id").str.contains(r"^t\d{9,}\b")
    doubled = (
        pl.when(pl.col("text").is_not_null())
        .then(~pl.struct(*moment, "text").is_first_distinct())
        .otherwise(derived & ~derived.all().over(moment))
    )
    places = measured.with_row_index().filter(tied).filter(doubled)["index"]
    return measured.with_columns(
        duplicate=pl.repeat(False, posts.height, eager=True).scatter(places, True)
    )


def feed_measures(posts: pl.DataFrame) -> pl.DataFrame:
    """Measure the shares of each feed's dated posts that are at midnight, or at a fetch's time.

    A time is taken for that of a fetch if the post was first seen at it, or if it is the same
    moment as a neighbour's, as when a collector stamps a whole page at once.
    """
    midnight = _TIME % DAY == 0
    # Feeds that know only minutes have many honest ties.
    close = (_GAP <= _SAME_MOMENT_SECONDS).fill_null(False) & (_TIME % 60 != 0)
    tied = (_GAP == 0).fill_null(False)
    in_batch = close | close.shift(-1, fill_value=False) | (tied & tied.shift(fill_value=False))
    when_seen = pl.col("first_seen_at") - _TIME <= _SAME_MOMENT_SECONDS
    return (
        posts.select("feed_id", "time", "published_at", "first_seen_at")
        .filter(_PUBLISHED == _TIME)
        .select("feed_id", midnight=midnight, fetched=(in_batch | when_seen) & ~midnight)
        .group_by("feed_id", maintain_order=True)
        .agg(
            posts=pl.len(),
            fetch_time_share=pl.col("fetched").mean(),
            midnight_share=pl.col("midnight").mean(),
        )
        .filter(pl.col("posts") >= _LEAST_POSTS)
    )


def day_measures(posts: pl.DataFrame) -> pl.DataFrame:
    """Measure each UTC day. ``missing_posts`` is what a silent day would usually have.

    That is the lesser of the medians of the active days before and after it, and nothing on a
    day of the week that the feeds usually take off.
    """
    count, day = pl.col("posts"), pl.col("day")
    active = posts.group_by(day=_TIME // DAY).len("posts").drop_nulls().sort("day")
    active = active.with_columns(
        before=count.rolling_median(_USUAL_DAYS, min_samples=1),
        after=count.reverse().rolling_median(_USUAL_DAYS, min_samples=1).reverse(),
    )
    if active.is_empty():
        return pl.DataFrame(schema={"day": pl.Date, "missing_posts": pl.Float64})
    days = active.select(day=pl.int_range(day.min(), day.max() + 1))
    expected = pl.min_horizontal(pl.col("before").forward_fill(), pl.col("after").backward_fill())
    activity = count.is_not_null().mean().over(day % 7)
    day_off = activity < activity.max() / 3
    return days.join(active, "day", "left", maintain_order="left").select(
        day.cast(pl.Date),
        missing_posts=pl.when(count.is_null() & ~day_off).then(expected).otherwise(0.0),
    )
