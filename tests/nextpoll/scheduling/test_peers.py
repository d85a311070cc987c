"""Each peer's rule, on cases that can be checked by hand."""

from dataclasses import replace

import numpy as np
import pytest

from nextpoll.scheduling.registry import POLICIES
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.histories import START


def first_interval(name, hours_ago, **changes):
    policy = replace(POLICIES[name], **changes)
    posts = np.sort(START - np.array(hours_ago, float) * HOUR)
    return policy.advance(policy.new_state(), START, posts, fresh=len(posts))


def intervals_after(name, changes):
    """The intervals after the set-up poll, and after polls that each find a post or none."""
    policy = POLICIES[name]
    state, now, intervals = policy.new_state(), START, []
    for fresh in [1, *changes]:
        intervals.append(policy.advance(state, now, np.array([now - 1]), fresh))
        now += intervals[-1]
    return intervals


@pytest.mark.parametrize(
    ("name", "hours_ago", "expected"),
    [
        ("miniflux", [400, 13, 7, 1], 6 * HOUR),
        ("miniflux", [101, 1], DAY),
        ("miniflux", [1, 1], DAY),
        ("autottl", [800, 12, 7, 1], 4 * HOUR),
        ("autottl", [1, 0.5], HOUR),
        ("autottl", [800], DAY),
        ("commafeed", [3, 2, 1], 30 * MINUTE),
        ("commafeed", [30, 1], HOUR),
        ("commafeed", [200, 199.5], HOUR),
        ("commafeed", [401, 400], 2 * HOUR),
        ("commafeed", [801, 800], 4 * HOUR),
    ],
)
def test_feed_readers(name, hours_ago, expected):
    assert first_interval(name, hours_ago) == expected


def test_miniflux_schedules_before_it_stores_what_it_found():
    posts = START - np.array([13, 7, 1]) * HOUR
    policy = POLICIES["miniflux"]

    assert policy.advance(policy.new_state(), START, np.append(posts, START - 1), 1) == 6 * HOUR


def test_nutch_shortens_after_a_change_and_lengthens_after_none():
    assert intervals_after("nutch", [1, 0]) == [DAY, 0.8 * DAY, round((1.12 - 0.3 * 0.8) * DAY)]


def test_stormcrawler_halves_after_a_change_and_adds_half_after_none():
    assert intervals_after("stormcrawler", [1, 0]) == [DAY, 750 * MINUTE, 1125 * MINUTE]


def test_sqrt_waits_the_root_of_twice_the_price_over_the_rate():
    hours_ago = np.linspace(1, 96, 17)  # With half a post and half a day added: 17.5 in 4.5.
    expected = np.sqrt(2 * 1200 / (17.5 / 4.5 / DAY))

    assert first_interval("sqrt", hours_ago, price=1200) == round(expected)


def test_sqrt_hourly_equals_sqrt_on_an_even_day_and_waits_longer_in_quiet_hours():
    even = np.arange(96) + 0.5
    evenings = [day * 24 + hour for day in range(4) for hour in np.linspace(1, 4, 24)]

    assert first_interval("sqrt-hourly", even) == first_interval("sqrt", even)
    assert first_interval("sqrt-hourly", evenings) > 2.5 * first_interval("sqrt", evenings)


def test_mediacloud_keeps_a_third_to_two_thirds_of_a_fetch_known():
    policy = replace(POLICIES["mediacloud"], window=10)
    state, posts = policy.new_state(), np.arange(START - 20, START)
    polls = [(0, 10), (1, 3), (2, 5), (3, 7), (4, 7), (35, 0), (36, 0)]

    minutes = [policy.advance(state, START + day * DAY, posts, new) // 60 for day, new in polls]

    assert minutes == [360, 370, 370, 360, 300, 310, 370]
