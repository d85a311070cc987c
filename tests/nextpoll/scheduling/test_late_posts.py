"""Posts that show at another time than they state."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextpoll
from nextpoll.scheduling.intake import take_in
from nextpoll.scheduling.policies.static import fixed
from nextpoll.scheduling.registry import POLICIES
from nextpoll.scheduling.replay import UNSCORED, poll_times, replay
from nextpoll.study.lags import polled_lags
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.histories import feed_times, shown


def test_a_post_is_found_once_it_shows_and_waits_from_then():
    feed = shown([-50, 900, 950], visible=[-1, 1100, 950])

    outcome = replay(fixed("timer", 1000), feed, warm_up=1)

    assert outcome.delay_seconds.tolist() == [UNSCORED, 50, 900]


def test_the_post_with_the_oldest_date_is_lost_even_if_it_showed_last():
    feed = shown([-1, 100, 200, 50], visible=[-1, 100, 200, 300])

    outcome = replay(replace(fixed("timer", 1000), window=2), feed, warm_up=1, overflow="lose")

    assert outcome.lost.tolist() == [False, False, False, True]


@pytest.mark.parametrize("name", POLICIES)
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), overflow=st.sampled_from(["none", "lose"]))
def test_moving_posts_between_the_same_two_polls_changes_no_poll(name, seed, overflow):
    random = np.random.default_rng(seed)
    stated = feed_times(random, 80, per_day=6)
    visible = stated + random.choice([-HOUR, 0, MINUTE, 20 * MINUTE, 9 * HOUR], len(stated))
    policy = replace(POLICIES[name], window=3, objective="feeds" if seed % 2 else "posts")
    polls = poll_times(policy, shown(stated, visible), overflow=overflow)

    finding = np.searchsorted(polls, visible, "right")
    moved = visible.copy()
    moved[finding > 0] = random.integers(*(polls[finding[finding > 0] + by] for by in (-1, 0)))

    assert (moved != visible).sum() > 30
    assert poll_times(policy, shown(stated, moved), overflow=overflow).tolist() == polls.tolist()


@given(*[st.lists(st.integers(0, high)).map(sorted) for high in (19, 30)])
def test_found_posts_take_their_places_among_the_known(known, found):
    posts, dated = np.array(known + found, np.int64), [min(time, 19) for time in found]

    fresh = take_in(posts, len(known), np.array(found, np.int64), len(found), 20)

    assert posts.tolist() == sorted(known + dated)
    assert fresh == sum(time >= max(known, default=0) for time in dated)


def test_a_lag_serves_the_posts_that_have_no_visible_at():
    times = feed_times(np.random.default_rng(0), 60, per_day=3)
    posts = pl.DataFrame({"feed_id": "a", "published_at": times})
    some = posts.with_columns(visible_at=pl.when(pl.int_range(60) != 29).then(pl.lit(times + 120)))

    plain, by_column, by_feed = (
        nextpoll.replay(frame, "static-1h", lag=lag).polls()["polled_at"]
        for frame, lag in (
            (posts, None),
            (some, timedelta(minutes=2)),
            (posts, {"a": timedelta(minutes=2)}),
        )
    )

    assert by_column.to_list() == by_feed.to_list() == (plain + timedelta(minutes=2)).to_list()


@pytest.mark.parametrize(
    ("lag", "backdated", "expected"), [(0, 0, 0), (0, 0.05, 0), (600, 0, 600), (600, 0.05, 600)]
)
def test_a_feeds_lag_is_estimated_from_its_polls(lag, backdated, expected):
    random = np.random.default_rng(0)
    visible = feed_times(random, 300, per_day=20)
    stated = visible - lag - (random.random(300) < backdated) * 5 * HOUR
    polls = np.arange(visible[0], visible[-1] + DAY, HOUR)
    seen = polls[np.searchsorted(polls, visible, "right")]

    lags = polled_lags(
        pl.DataFrame({"feed_id": "a", "time": stated, "first_seen_at": seen}),
        pl.DataFrame({"feed_id": "a", "polled_at": polls}),
    )

    assert lags == ({"a": pytest.approx(expected, abs=MINUTE)} if expected else {})
