"""What must hold for each registered policy, present and future."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoll.scheduling.policy import LONGEST_INTERVAL, LOOK_BACK, SHORTEST_INTERVAL, first_since
from nextpoll.scheduling.registry import POLICIES
from nextpoll.scheduling.replay import poll_times
from nextpoll.times import DAY, HOUR
from tests.support.histories import START, feed_times

every_policy = pytest.mark.parametrize("policy", POLICIES.values(), ids=list(POLICIES))
gaps = st.lists(st.sampled_from([0, 1, 60, 900, HOUR, DAY]) | st.integers(0, 3 * DAY), max_size=25)


@every_policy
@settings(max_examples=20)
@given(seed=st.integers(0, 1000), earlier=gaps, later=gaps, other=gaps)
def test_changing_later_posts_changes_no_earlier_poll(policy, seed, earlier, later, other):
    shared = feed_times(np.random.default_rng(seed), 30, per_day=3)
    shared = np.concatenate([shared, shared[-1] + np.cumsum([1, *earlier])])
    futures = [shared[-1] + np.cumsum([*own, 9 * DAY]) for own in (later, other)]
    fork = min(future[0] for future in futures)

    first, second = (poll_times(policy, np.concatenate([shared, future])) for future in futures)

    # The first poll after the fork was decided before it, too.
    decided = np.searchsorted(first, fork, "right") + 1
    assert first[:decided].tolist() == second[:decided].tolist()


@every_policy
def test_live_steps_on_recent_posts_give_the_replay_s_polls(policy):
    posts = feed_times(np.random.default_rng(2), 200, per_day=2)
    expected = poll_times(policy, posts)

    state, now, seen, polls = policy.new_state(), int(expected[0]), 0, []
    while seen < len(posts):
        polls.append(now)
        known = int(np.searchsorted(posts, now))
        oldest = min(np.searchsorted(posts, now - LOOK_BACK), max(0, seen - policy.window))
        now += policy.advance(state, now, posts[oldest:known], fresh=known - seen)
        seen = known

    assert polls == expected.tolist()


@every_policy
@pytest.mark.parametrize("posts", [[], [START - 5], [START - 5] * 3])
def test_a_feed_with_next_to_no_posts_gets_intervals_within_the_bounds(policy, posts):
    state, now, fresh = policy.new_state(), START, len(posts)
    for _ in range(5):
        interval = policy.advance(state, now, np.array(posts, np.int64), fresh)
        now, fresh = now + interval, 0

        assert SHORTEST_INTERVAL <= interval <= LONGEST_INTERVAL
    assert np.isfinite(state).all()


@given(st.lists(st.integers(0, 30)).map(sorted), st.integers(-1, 31))
def test_first_since_is_a_binary_search(posts, time):
    known = np.array(posts, np.int64)

    assert first_since(np.append(known, 0), len(known), time) == np.searchsorted(known, time)
