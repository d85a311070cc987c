import numpy as np
import pytest

from nextpoll.scheduling.registry import POLICIES
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.blogs import Blog, Blogs
from tests.support.following import against_budget, against_late_replay, against_replay
from tests.support.histories import START, feed_times
from tests.support.polling import configure, follow, poll_times, schedule_of
from warehouse.study.snapshots import read_snapshot


def test_live_polls_equal_the_replay_for_every_policy(workspace):
    history = feed_times(np.random.default_rng(1), posts=90, per_day=3)

    pairs, complete = against_replay(workspace, [history], days=2.5)

    assert len(pairs) == len(POLICIES)
    assert sum(len(live) for live, _ in pairs.values()) > 300
    assert {case: live for case, (live, _) in pairs.items()} == {
        case: replayed for case, (_, replayed) in pairs.items()
    }
    assert complete


@pytest.mark.parametrize("objective", ["posts", "feeds"])
def test_live_polls_equal_the_replay_when_posts_show_late(workspace, objective):
    random = np.random.default_rng(1)
    stated = np.unique(feed_times(random, posts=160, per_day=12) // (HOUR // 2) * (HOUR // 2))
    visible = stated + 7 * MINUTE
    stated[35::7] -= 5 * HOUR + 1
    stated[38::11] += 2 * HOUR + 1

    live, replayed = against_late_replay(
        workspace, stated, visible, ("forecast", "sqrt-hourly", "nutch"), 5, objective
    )

    assert len(live["forecast"]) > 20
    assert live == replayed


def test_the_study_gets_the_lag_that_the_polls_have_shown(workspace, clock):
    stated = list(range(int(clock.now) - DAY, int(clock.now) + 3 * DAY, 2 * HOUR))
    blogs = {"late": Blog(stated, shown_at=[at + 400 for at in stated]), "prompt": Blog(stated)}
    with Blogs(blogs, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, clock.now + 3 * DAY)

    with workspace.database.read() as connection:
        posts = read_snapshot(connection, "default")

    late, prompt = (feed["visible_at"] - feed["time"] for feed in posts.partition_by("feed_id"))
    assert late.min() == late.max() == pytest.approx(400, abs=MINUTE)
    assert prompt.count() == 0


def test_a_feed_that_drops_posts_is_polled_before_its_window_overflows(workspace, clock):
    configure(workspace, "[polling]\nbudget = 0.5\nhold_budget = true")
    times = np.sort(int(clock.now) + np.random.default_rng(0).integers(-DAY, 6 * DAY, 210)).tolist()
    with Blogs({"short": Blog(times, 10), "paged": Blog(times, 10, "wordpress")}, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, clock.now + 6 * DAY)

    assert [schedule_of(workspace, name).capacity for name in ("short", "paged")] == [10, 0]
    assert len(poll_times(workspace)["short"]) > 1.5 * len(poll_times(workspace)["paged"])


def test_the_price_holds_the_budget(workspace):
    random = np.random.default_rng(0)
    histories = [feed_times(random, 45 * rate, rate) for rate in (1, 2, 3, 8)]

    spend, complete = against_budget(workspace, histories, START + 10 * DAY, days=30, budget=3)

    assert spend == pytest.approx(3, rel=0.05)
    assert complete
