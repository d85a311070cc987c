import numpy as np
import pytest

from nextpoll.scheduling.registry import POLICIES
from nextpoll.times import DAY
from tests.support.following import against_budget, against_replay
from tests.support.histories import START, feed_times


def test_live_polls_equal_the_replay_for_every_policy(workspace):
    history = feed_times(np.random.default_rng(1), posts=90, per_day=3)

    pairs, complete = against_replay(workspace, [history], days=2.5)

    assert len(pairs) == len(POLICIES)
    assert sum(len(live) for live, _ in pairs.values()) > 300
    assert {case: live for case, (live, _) in pairs.items()} == {
        case: replayed for case, (_, replayed) in pairs.items()
    }
    assert complete


def test_the_price_holds_the_budget(workspace):
    random = np.random.default_rng(0)
    histories = [feed_times(random, 45 * rate, rate) for rate in (1, 2, 3, 8)]

    spend, complete = against_budget(workspace, histories, START + 10 * DAY, days=30, budget=3)

    assert spend == pytest.approx(3, rel=0.05)
    assert complete
