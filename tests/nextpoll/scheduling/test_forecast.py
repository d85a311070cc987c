"""What the forecast policy achieves, on generated feeds and on the built-in sample."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.forecast_feeds import (
    START,
    datasets,
    optimum_ratio,
    poisson,
    steady_feeds,
    timetabled_feeds,
)
from nextpoll.scheduling.forecast import summer_time
from nextpoll.scheduling.forecast.fitting import model_of
from nextpoll.scheduling.forecast.layout import NETWORK
from nextpoll.scheduling.forecast.network import examples_from, loss_and_gradient
from nextpoll.scheduling.forecast.tuning import TuningTask, searched, tuned
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.pricing import priced
from nextpoll.scheduling.registry import FORECAST, POLICIES
from nextpoll.scheduling.replay import poll_times, replay
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.histories import feed_times

ZONES = {
    "America/New_York": summer_time.NORTH_AMERICA,
    "Europe/Berlin": summer_time.EUROPE,
    "Australia/Sydney": summer_time.AUSTRALIA,
    "Asia/Tokyo": summer_time.NEVER,
}


def figures(policy, feeds):
    return totals(feed_sums(replay(policy, feeds)))


def delays(policy, posts):
    return replay(policy, Histories.of({"feed": posts})).delay_seconds


def rhythmic_feeds(count, posts=300, shift=0):
    rng = np.random.default_rng(0)
    return Histories.of({str(n): feed_times(rng, posts, per_day=3) + shift for n in range(count)})


@pytest.fixture(scope="module")
def sample():
    return next(datasets([]))[1:]


@pytest.mark.parametrize("budget", [2, 6, 24])
def test_it_beats_the_strongest_peer_on_the_sample(sample, budget):
    base, holdout = sample
    ours, peer = (
        figures(priced(policy.fitted(base), base, budget), holdout)["delay_ratio"]
        for policy in (FORECAST, POLICIES["sqrt-hourly"])
    )

    assert ours < 0.9 * peer


def test_on_poisson_feeds_it_is_within_5_percent_of_the_optimum():
    feeds, rates = steady_feeds(np.random.default_rng(2), 40)

    sums = feed_sums(replay(priced(FORECAST, feeds, 6), feeds))

    optimum = optimum_ratio(rates, sums["watched_seconds"].to_numpy())
    assert optimum * 0.98 < totals(sums)["delay_ratio"] < optimum * 1.05


def test_the_time_zone_makes_no_difference():
    here, there = (
        figures(FORECAST, rhythmic_feeds(30, shift=shift))["delay_ratio"]
        for shift in (0, 9 * HOUR + 47 * MINUTE)
    )

    assert there == pytest.approx(here, rel=0.03)


def test_profiles_fitted_in_another_time_zone_are_soon_outgrown():
    feeds = rhythmic_feeds(30)
    misled = FORECAST.fitted(rhythmic_feeds(30, shift=12 * HOUR))

    assert figures(misled, feeds)["delay_ratio"] < 1.1 * figures(FORECAST, feeds)["delay_ratio"]


@pytest.mark.parametrize("gap", [DAY, 5 * HOUR + 13, 7 * HOUR + 13, 50_021, 150_001, 3 * DAY])
def test_a_punctual_feed_is_polled_just_after_each_post(gap):
    posts = START + gap * np.arange(120)

    assert np.median(delays(FORECAST, posts)[60:]) < 2 * MINUTE
    assert len(poll_times(FORECAST, posts)) < 3 * len(posts)


def test_posts_on_random_hours_are_met_on_the_hour():
    posts = np.unique(poisson(np.random.default_rng(0), 8, 60) // HOUR * HOUR)

    assert np.mean(poll_times(FORECAST, posts) % HOUR < MINUTE) > 0.9


def test_the_outlook_has_a_floor_where_the_network_foresees_nothing():
    blind = replace(FORECAST, constants=FORECAST.constants.copy())
    model_of(blind.constants)["network"]["output_bias"] -= 50

    assert np.diff(poll_times(blind, poisson(np.random.default_rng(0), 50, 20))).max() < 8 * HOUR


def test_it_polls_before_the_window_overflows():
    feeds, _ = steady_feeds(np.random.default_rng(0), 12, per_day=(1, 150))
    blind, aware = (
        totals(feed_sums(replay(priced(policy, feeds, 2, overflow="lose"), feeds, overflow="lose")))
        for policy in (replace(POLICIES["sqrt"], window=20), replace(FORECAST, window=20))
    )

    assert aware["lost_share"] < blind["lost_share"] / 2
    assert aware["delay_ratio"] < blind["delay_ratio"]


def test_under_the_objective_feeds_no_feed_waits_longer_than_with_a_timer():
    random = np.random.default_rng(0)
    feeds = Histories.of({str(rate): feed_times(random, 99 * rate, rate) for rate in (1, 2, 5, 40)})

    by_posts, by_feeds = (
        figures(priced(replace(FORECAST, objective=objective), feeds, 6), feeds)
        for objective in ("posts", "feeds")
    )

    assert by_feeds["slower_feeds_share"] == 0
    assert by_feeds["feed_delay_ratio"] < by_posts["feed_delay_ratio"]
    assert by_feeds["delay_ratio"] > by_posts["delay_ratio"]


def test_weekends_off_are_learned():
    posts = poisson(np.random.default_rng(0), 10, 140)
    weekend = (posts // DAY + 3) % 7 >= 5

    polls = poll_times(FORECAST, posts[~weekend])
    polls = polls[polls > START + 8 * 7 * DAY]

    assert np.mean((polls // DAY + 3) % 7 >= 5) < 0.12  # A timer spends 0.29 there.


def test_a_dead_feed_is_polled_ever_less_and_a_woken_one_as_before():
    rng = np.random.default_rng(0)
    posts = np.concatenate([poisson(rng, 20, 30), poisson(rng, 20, 30) + 400 * DAY])

    days = (poll_times(FORECAST, posts) - START) / DAY

    edges = [10, 30, 32, 40, 100, 400, 405, 425]
    alive, _, stopped, silent, dead, _, woken = np.histogram(days, edges)[0] / np.diff(edges)
    assert alive / 2 > stopped > silent > dead
    assert dead < alive / 20
    assert woken == pytest.approx(alive, rel=0.25)


def test_a_feed_without_posts_is_looked_at_soon_and_then_seldom():
    state, now, intervals = FORECAST.new_state(), START, []
    while now < START + 90 * DAY:
        intervals.append(FORECAST.advance(state, now, np.empty(0, np.int64), fresh=0))
        now += intervals[-1]

    assert intervals[0] < 8 * HOUR
    assert np.mean(intervals[-10:]) > 12 * HOUR


def test_four_times_the_weight_gets_twice_the_polls_and_the_longest_interval_holds():
    posts = poisson(np.random.default_rng(0), 2, 200)
    polls = poll_times(FORECAST, posts)

    assert len(poll_times(FORECAST, posts, weights=4)) / len(polls) == pytest.approx(2, rel=0.1)
    assert np.diff(poll_times(FORECAST, posts, longest=HOUR)).max() == HOUR


@settings(max_examples=60)
@given(
    start=st.sampled_from([-DAY, 0, START, 7_000_000_000]),
    price=st.sampled_from([1e-12, 1, 1e4, 1e18]),
    polls=st.lists(
        st.tuples(
            st.sampled_from([-DAY, 0, 600, DAY, 4000 * DAY]),
            st.sampled_from([0, 1, 3, 500]),
            st.sampled_from([0, 60, 30 * DAY]),
        ),
        max_size=12,
    ),
)
def test_odd_clocks_batches_and_backdated_posts_leave_it_sane(start, price, polls):
    policy = replace(FORECAST, price=price)
    state, now = policy.new_state(), start
    for wait, count, gap in polls:
        now += wait
        posts = now - 1 - gap * np.arange(count)[::-1]

        interval = policy.step(policy.parameters(), state, now, posts, count, count)

        assert 10 * MINUTE <= interval <= 20 * DAY
        assert np.isfinite(state).all()


@pytest.mark.parametrize(("zone", "rule"), ZONES.items())
def test_summer_time_agrees_with_the_zone_database(zone, rule):
    mondays = np.arange(int(datetime(2010, 1, 4, tzinfo=UTC).timestamp()), 1_900_000_000, 7 * DAY)
    times = np.concatenate([mondays, mondays + 5 * DAY])
    expected = [datetime.fromtimestamp(t, ZoneInfo(zone)).dst().seconds for t in times.tolist()]

    assert (summer_time.local_times(np.array(rule), times) - times).tolist() == expected


@pytest.mark.parametrize(("zone", "rule"), ZONES.items())
def test_fitting_finds_the_feeds_rule_for_summer_time(zone, rule):
    days = itertools.product(range(1, 13), range(1, 29))
    nine = [datetime(2023, *day, 9, tzinfo=ZoneInfo(zone)).timestamp() for day in days]

    fitted = FORECAST.fitted(Histories.of({"feed": nine}))

    assert tuple(model_of(fitted.constants)["common"]["summer"]) == rule


def test_the_network_s_gradient_matches_its_loss():
    examples = examples_from(FORECAST, rhythmic_feeds(1)[0], warm_up=30, every=1, most=200)
    weights = np.array([model_of(FORECAST.constants)["network"]], NETWORK).view(float)
    _, gradient = loss_and_gradient(weights.view(NETWORK)[0], examples)
    step = 0.002 * gradient / np.linalg.norm(gradient)

    up, down = (
        loss_and_gradient((weights + s).view(NETWORK)[0], examples)[0] for s in (step, -step)
    )

    assert (up - down) / 2 == pytest.approx(gradient @ step, rel=0.05)


def test_tuning_repairs_bad_constants_for_unseen_feeds_and_is_repeatable():
    base, holdout = rhythmic_feeds(40).split()
    spoiled = replace(FORECAST, constants=FORECAST.constants.copy())
    model_of(spoiled.constants)["network"]["output_bias"][7:] += 5  # It ignores the rhythm.
    messages = []

    first, second = (tuned(spoiled, base, 6, effort=0.1, progress=messages.append) for _ in "12")

    before, after = (figures(priced(p, base, 6), holdout)["delay_ratio"] for p in (spoiled, first))
    assert after < 0.95 * before
    assert first.constants.tolist() == second.constants.tolist()
    assert "Searched 100%." in messages


def test_the_search_moves_bad_knobs_back():
    constants = FORECAST.constants.copy()
    model_of(constants)["knobs"]["gain"] = 4
    task = TuningTask(FORECAST, rhythmic_feeds(20, posts=100), budget=6)

    found = searched([task], constants, 1_400_000, np.random.default_rng(0), lambda message: None)

    assert model_of(found)["knobs"]["gain"].mean() < 3.7


def test_with_few_feeds_training_fits_only_the_profiles():
    base = timetabled_feeds(np.random.default_rng(0), 3)

    assert tuned(FORECAST, base, 6).constants.tolist() == FORECAST.fitted(base).constants.tolist()


@pytest.mark.parametrize(
    "posts",
    [np.arange(50), np.repeat([0, 1], [30, 20]), np.repeat([0, 400 * DAY], [30, 20])],
    ids=["in one minute", "in two seconds", "a year apart"],
)
def test_tuning_survives_odd_feeds(posts):
    base = Histories.of({str(n): START + n + posts for n in range(12)})

    assert np.isfinite(tuned(FORECAST, base, 6, effort=0.01).constants).all()
