from datetime import timedelta

import polars as pl
import pytest

import nextpoll
from tests.support.histories import generated_posts

POSTS = generated_posts(12, 120)
DATED = POSTS.with_columns(pl.from_epoch("published_at"))


def test_the_public_names():
    assert dir(nextpoll) == [
        *("KeptStudy", "NextpollError", "ReplayResult", "Scheduler"),
        *("policies", "read_study", "replay"),
    ]
    assert {"forecast", "static-1h"} <= set(nextpoll.policies())


@pytest.mark.parametrize(
    "posts",
    [
        DATED.reverse(),
        DATED.to_pandas(),
        DATED.with_columns(pl.col("published_at").dt.convert_time_zone("Asia/Tokyo")).to_pandas(),
        DATED.with_columns(pl.col("published_at").dt.strftime("%FT%TZ")),
        DATED.with_columns(pl.col("published_at").cast(pl.String)),
        DATED.with_columns(pl.col("published_at").dt.strftime("%F %T UTC").cast(pl.Categorical)),
        POSTS.cast(pl.String),
        DATED.lazy(),
    ],
)
def test_every_usual_kind_of_frame_gives_the_same_metrics(posts):
    assert (
        nextpoll.replay(posts, "indhist-0.6").metrics
        == nextpoll.replay(POSTS, "indhist-0.6").metrics
    )


@pytest.mark.parametrize(
    ("unit", "form"), [("1m", "%FT%H:%MZ"), ("1m", "%F %H:%M"), ("1m", "%FT%R+00:00"), ("1d", "%F")]
)
def test_iso_text_may_leave_out_the_seconds_or_the_time(unit, form):
    rounded = DATED.with_columns(pl.col("published_at").dt.truncate(unit))
    written = rounded.with_columns(pl.col("published_at").dt.strftime(form))

    assert nextpoll.replay(written, "lru-3").metrics == nextpoll.replay(rounded, "lru-3").metrics


def test_pandas_may_mix_kinds_of_id_and_give_weights_as_a_series():
    posts = POSTS.to_pandas().astype({"feed_id": object}).replace({"feed0": 0})

    feeds = nextpoll.replay(posts, "sqrt", weights=posts["feed_id"].value_counts()).feeds

    assert feeds["feed_id"].head(2).to_list() == ["0", "feed1"]


def test_polls_are_the_counted_ones_and_a_set_up_poll_per_feed():
    result = nextpoll.replay(POSTS, "lru-3")

    assert len(result.polls()) == result.metrics["requests"] + 12
    assert result.polls()["polled_at"].dt.epoch("s")[0] == POSTS["published_at"][29] + 1


def test_a_budget_is_spent_whether_given_per_feed_or_in_total():
    per_feed = nextpoll.replay(POSTS, "sqrt", budget=10).metrics

    assert per_feed["polls_per_feed_day"] == pytest.approx(10, rel=0.01)
    assert nextpoll.replay(POSTS, "sqrt", total_budget=120).metrics == per_feed


def test_with_training_data_the_price_owes_nothing_to_the_replayed_posts():
    train = generated_posts(8, seed=5)
    results = [nextpoll.replay(posts, "sqrt", train=train) for posts in (POSTS, POSTS.head(240))]

    assert results[0].metrics["price_seconds"] == results[1].metrics["price_seconds"]


def test_weights_and_longest_intervals_apply_to_their_feeds():
    plain = nextpoll.replay(POSTS, "sqrt").feeds["requests"]

    result = nextpoll.replay(
        POSTS, "sqrt", weights={"feed0": 9}, longest={"feed1": timedelta(hours=1)}
    )

    assert result.feeds["requests"][0] > 1.5 * plain[0]
    assert result.polls().filter(feed_id="feed1")["polled_at"].diff().max() == timedelta(hours=1)


@pytest.mark.parametrize(
    ("posts", "options", "cause"),
    [
        (POSTS.drop("feed_id"), {}, "no column 'feed_id'"),
        (POSTS.with_columns(pl.col("published_at") * 1000), {}, "Row 0"),
        (POSTS.with_columns(published_at=pl.lit("3/4/2024")), {}, "3/4/2024"),
        (POSTS.head(0), {}, "No feed"),
        (POSTS, {"budget": 0}, "cannot be spent"),
        (POSTS, {"budget": 6, "total_budget": 60}, "Keep one"),
        (POSTS, {"weights": {"feed0": 0}}, "weight of feed feed0"),
        (POSTS, {"longest": 6}, "no unit"),
        (POSTS, {"window": 0}, "window"),
    ],
)
def test_mistakes_name_their_cause(posts, options, cause):
    with pytest.raises(nextpoll.NextpollError, match=cause):
        nextpoll.replay(posts, "sqrt", **options)
