import hashlib

import numpy as np
import polars as pl
import pytest

from nextpoll.errors import NextpollError
from nextpoll.scheduling.bootstrap import intervals
from nextpoll.scheduling.histories import Histories
from nextpoll.scheduling.metrics import feed_sums
from nextpoll.scheduling.policies.static import fixed
from nextpoll.scheduling.pricing import price_for
from nextpoll.scheduling.replay import replay
from nextpoll.study import rhythm
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.curve import delay_for_quotas, quota_for_delays
from nextpoll.times import DAY, HOUR
from tests.support.histories import START, generated_posts


def posts(feeds=10):
    return generated_posts(feeds).rename({"published_at": "time"})


def test_a_feed_needs_fifty_posts_and_twenty_after_the_set_up_poll():
    feeds = {"enough": range(50), "short": range(49), "tied": [*range(30), 29, *range(40, 59)]}

    assert Histories.of(feeds).eligible().feed_ids == ("enough",)


def test_the_split_follows_the_hash_and_not_the_order_of_rows():
    ids = [f"feed{number}" for number in range(10)]
    by_hash = sorted(ids, key=lambda id_: hashlib.sha256(f"7:{id_}".encode()).hexdigest())

    study = Study.of(posts().sample(fraction=1, shuffle=True, seed=1), StudySettings(seed=7))

    assert study.base.feed_ids == tuple(sorted(by_hash[:6]))
    assert study.holdout.feed_ids == tuple(sorted(by_hash[6:]))
    assert set(study.validation_ids) | set(study.fitting.feed_ids) == set(study.base.feed_ids)
    assert not set(study.validation_ids) & set(study.fitting.feed_ids)


def test_period_and_sample_size_narrow_the_study():
    study = Study.of(
        posts(40), StudySettings(start=START + DAY, end=START + 30 * DAY, sample_size=5)
    )

    assert len(study.base) + len(study.holdout) == 5
    assert START + DAY <= study.base.times.min() < study.base.times.max() < START + 30 * DAY


def test_without_an_eligible_feed_the_error_says_what_is_needed():
    with pytest.raises(NextpollError, match=r"50 posts.*has 12"):
        Study.of(posts().head(12), StudySettings())


@pytest.mark.parametrize("power", [0.2, 0.5, 1])
def test_the_price_search_meets_the_budget(power):
    def spend(price):
        return min(144, 500 / price**power)

    assert spend(price_for(spend, budget=6, start=1)) == pytest.approx(6, rel=0.005)


def test_the_price_search_comes_closest_to_a_budget_out_of_reach():
    def spend(price):
        return min(20, 500 / price**0.5)

    assert spend(price_for(spend, budget=100, start=1e6)) == 20


def test_both_questions_are_answered_like_a_timer_s_for_a_timer():
    random = np.random.default_rng(0)
    feeds = Histories.of({str(i): random.integers(200 * DAY, size=300) for i in range(30)})
    curve = pl.concat(
        feed_sums(replay(fixed("timer", hours * HOUR), feeds)).with_columns(price=hours)
        for hours in (1, 4, 12)
    )

    for table in (delay_for_quotas(curve), quota_for_delays(curve)):
        assert len(table) > 5
        assert table["answer"].to_list() == pytest.approx(table["timer"].to_list(), rel=0.02)
        assert (table["low"] < table["answer"]).all() and (table["answer"] < table["high"]).all()
    spread = intervals(curve.filter(price=4))
    assert 0.97 < spread["delay_ratio_low"] < spread["delay_ratio_high"] < 1.03


def test_activity_classes():
    random = np.random.default_rng(0)
    bursts = (np.arange(10)[:, None] * 11 * DAY + np.arange(10) * 60).ravel()
    feeds = {
        "constant": np.arange(100) * DAY,
        "random": random.integers(100 * DAY, size=400),
        "bursty": bursts,
        "dormant": np.arange(100) * HOUR,
    }

    assert rhythm.activity(Histories.of(feeds))["activity"].to_list() == list(feeds)


def test_the_week_starts_on_monday():
    assert rhythm.hour_of_week(np.array([START + 5 * HOUR])).tolist() == [5]  # 14 September 2020
