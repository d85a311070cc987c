from dataclasses import replace

import numpy as np
import pytest

from nextpoll.errors import NextpollError
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import score, summarise
from nextpoll.scheduling.policies.moving_average import lru
from nextpoll.scheduling.policies.static import fixed
from nextpoll.scheduling.registry import TWELVE
from nextpoll.scheduling.replay import UNSCORED, poll_times, replay
from nextpoll.times import DAY, WEEK
from tests.support import plain_replay
from tests.support.histories import feed_times


def replayed(posts, policy=None, **options):
    """The set-up poll is at 0, and the default policy polls at 1000, 2000 and so on."""
    feed = Histories.of({"a": [-1, *posts]})
    return replay(policy or fixed("timer", 1000), feed, warm_up=1, **options)


def test_post_waits_until_the_next_poll():
    assert replayed([10, 2130]).delay_seconds.tolist() == [UNSCORED, 990, 870]


def test_a_post_at_the_very_time_of_a_poll_waits_for_the_next():
    assert replayed([1000]).delay_seconds.tolist() == [UNSCORED, 1000]


def test_posts_that_tie_with_the_end_of_the_warm_up_are_not_scored():
    assert replayed([-1, 500]).delay_seconds.tolist() == [UNSCORED, UNSCORED, 500]


@pytest.mark.parametrize(("wanted", "got"), [(1, 600), (600.5, 601), (30 * DAY, WEEK)])
def test_intervals_are_clamped_and_rounded(wanted, got):
    assert poll_times(fixed("timer", wanted), np.array([-1, 5]), warm_up=1).tolist() == [0, got]


def test_a_feed_can_have_a_longest_interval():
    assert replayed([10], longest=np.array([700])).delay_seconds.tolist() == [UNSCORED, 690]


def test_rpe_of_polls_finding_one_two_none_and_three_posts():
    scores = score(replayed([1, 1001, 1002, 3001, 3002, 3003]))

    assert sorted(scores.rpe) == pytest.approx([1 / 2, 2 / 3, 1])


def test_totals_of_a_small_feed():
    summary = summarise(score(replayed([600, 900, 3800])))

    assert summary["requests"] == 4
    assert summary["mean_delay_seconds"] == pytest.approx((400 + 100 + 200) / 3)
    assert summary["delay_ratio"] == pytest.approx(700 / 3 / 500)
    assert summary["freshness"] == pytest.approx(1 - 600 / 4000)
    assert summary["age_seconds"] == pytest.approx((400**2 + 200**2) / 2 / 4000)


def test_overflow_can_cost_further_pages():
    policy = replace(fixed("timer", 1000), window=2)

    assert replayed([1, 2, 3, 4, 5, 1001, 1002], policy, overflow="pages").requests.sum() == 3 + 1


def test_overflow_can_lose_the_oldest_posts():
    outcome = replayed([1, 2, 3, 1001], replace(fixed("timer", 1000), window=2), overflow="lose")
    feed = score(outcome).feeds.row(0, named=True)

    assert outcome.delay_seconds.tolist() == [UNSCORED, 999, 998, 997, 999]
    assert outcome.lost.tolist() == [False, True, False, False, False]
    assert feed["total_delay_seconds"] == DAY + 999 + 998 + 997 + 999
    assert (feed["posts"], feed["lost_posts"], feed["requests"]) == (3, 1, 2)


def test_a_policy_learns_nothing_from_lost_posts():
    posts = np.array([-3001, -1, 100, 200, 2000, 50_000])

    polls = poll_times(replace(lru(2), window=1), posts, overflow="lose", warm_up=2)

    assert polls[:3].tolist() == [0, 3000, 3000 + 2001]


def test_forward_protocol_scores_the_later_half_and_the_polls_that_find_it():
    posts = np.arange(80) * 3000
    outcome = replay(fixed("timer", 1000), Histories.of({"a": posts}))

    feed = score(outcome, "forward").feeds.row(0, named=True)

    assert (feed["posts"], feed["requests"], feed["watched_seconds"]) == (40, 120, 120_000)


def test_a_feed_shorter_than_the_warm_up_is_refused():
    with pytest.raises(NextpollError, match="30 posts"):
        replay(TWELVE[0], Histories.of({"a": [1, 2, 3]}))


@pytest.mark.parametrize("policy", TWELVE, ids=lambda policy: policy.name)
def test_the_twelve_agree_with_a_plain_python_replay(policy):
    random = np.random.default_rng(1)
    feeds = Histories.of({str(rate): feed_times(random, 90, rate) for rate in (0.1, 1, 7, 40)})

    got = score(replay(replace(policy, window=40), feeds)).feeds.to_dicts()

    for times, row in zip(feeds, got, strict=True):
        plain = plain_replay.feed_metrics(plain_replay.replay_feed(policy.name, times.tolist(), 40))
        # Sums of rates round differently, which can move a poll by a second.
        tolerance = 0.01 if "indhist" in policy.name else 0
        assert {name: row[name] for name in plain} == pytest.approx(plain, rel=tolerance)
