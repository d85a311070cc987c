"""The worked examples and figures of the published study."""

import numpy as np
import pytest

from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import quality
from nextpoll.scheduling.policies import agghist
from nextpoll.scheduling.policies.hourly import expected_between, wait_for
from nextpoll.times import DAY, HOUR, MINUTE

HALF_PAST_ELEVEN = 11 * HOUR + 30 * MINUTE


def worked_rates():
    rates = np.zeros(24)
    rates[11:14] = 1 / 8, 1 / 8, 3 / 8
    return rates


@pytest.mark.parametrize(("share", "posts"), [(1, 0.5625), (0.1, 0.05625)])
def test_worked_example_of_the_hourly_rates(share, posts):
    rates = share * worked_rates()

    assert expected_between(rates, 0, HALF_PAST_ELEVEN, 14 * HOUR) == pytest.approx(posts)
    waited = wait_for(rates, 0, rates.sum(), HALF_PAST_ELEVEN, posts - 1e-12)
    assert waited == pytest.approx(2.5 * HOUR)


def test_normalisation_gives_the_published_qualities():
    rows = [
        (1 * HOUR + 19 * MINUTE + 17, 28.5, 0.561),
        (11 * HOUR + 11 * MINUTE + 3, 1.5, 0.840),
        (14 * HOUR + 57 * MINUTE + 34, 1.0, 0.890),
        (11 * HOUR + 50 * MINUTE + 22, 1.0, 1.000),
        (30 * MINUTE + 5, 25.0, 0.972),
        (3 * DAY + 16 * HOUR + 9 * MINUTE + 36, 0.333, 0.635),
    ]
    delay, rpe, published = np.array(rows).T

    assert quality(delay, rpe) == pytest.approx(published, abs=0.001)


def daily(hour, days=40):
    return np.arange(days) * DAY + hour * HOUR


def next_poll_hour(policy, posts):
    now = 40 * DAY
    return policy.advance(policy.new_state(), now, posts, len(posts)) // HOUR


def test_agghist_takes_its_hours_from_the_base_feeds():
    policy = agghist.agghist(0.6).fitted(Histories.of({"a": daily(15)}))

    assert next_poll_hour(policy, daily(3)) == 15


def test_the_switch_leaves_agghist_once_the_feed_s_own_hours_repeat():
    policy = agghist.switching(0.6, switch=0.2).fitted(Histories.of({"a": daily(15)}))

    assert next_poll_hour(policy, daily(3)[-3:]) == 15
    assert next_poll_hour(policy, daily(3)) == 3


def test_clustered_profiles_take_the_nearest_centre():
    policy = agghist.clustered(0.6).fitted(Histories.of({"a": daily(15), "b": daily(4)}))
    mostly_early = np.sort(np.concatenate([daily(4)[::4], daily(9)[1::4], daily(10)[2::4]]))

    assert next_poll_hour(policy, mostly_early) == 4
