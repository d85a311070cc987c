from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import nextpoll
from nextpoll.scheduling.batches.batching import Batching
from nextpoll.scheduling.batches.live import Candidates
from nextpoll.scheduling.batches.replay import BatchedReplay
from nextpoll.scheduling.histories import WARM_UP_POSTS, Histories
from nextpoll.scheduling.metrics import feed_sums, totals
from nextpoll.scheduling.registry import FORECAST
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.histories import START, feed_times, generated_posts

QUIET = generated_posts(30, posts_per_feed=55, per_day=1)


def in_seconds(requests):
    return requests.with_columns(pl.col("sent_at").dt.epoch("s"))


def test_quiet_feeds_wait_a_fraction_as_long_for_the_same_requests():
    posts = generated_posts(60, posts_per_feed=55, per_day=1)  # Enough at a time to fill a probe.

    alone, batched = (nextpoll.replay(posts, "forecast", batch=n).metrics for n in (None, 25))

    assert batched["polls_per_feed_day"] == pytest.approx(6, rel=0.01)
    assert batched["delay_ratio"] < alone["delay_ratio"] / 5


@pytest.mark.parametrize("batch", [None, 10])
@pytest.mark.parametrize("lag", [0, 200])
def test_the_listed_requests_give_the_reported_spending_and_delay(batch, lag):
    options = {"window": 1, "overflow": "pages", "lag": timedelta(seconds=lag), "batch": batch}
    result = nextpoll.replay(QUIET, "forecast", **options)
    requests = in_seconds(result.requests())

    sizes = requests.group_by("request_id", "kind", "sent_at").agg(
        pl.len(), feeds=pl.col("feed_id").n_unique()
    )
    assert sizes["request_id"].sort().to_list() == [*range(1, result.metrics["requests"] + 1)]
    assert (sizes["len"] == sizes["feeds"]).all()
    assert dict(sizes.group_by("kind").agg(pl.max("len")).rows()) == (
        {"fetch": 1, "probe": 10} if batch else {"fetch": 1}
    )
    delays, polls = [], result.polls()
    for (feed_id,), posts in QUIET.group_by("feed_id"):
        shown = np.sort(posts["published_at"].to_numpy())[WARM_UP_POSTS:] + lag
        own = requests.filter(feed_id=feed_id)
        fetches = own.filter(kind="fetch")["sent_at"].to_numpy()
        found_at = fetches[np.searchsorted(fetches, shown, side="right")]
        delays += list(found_at - shown)
        assert all((fetches == at).sum() == (found_at == at).sum() for at in found_at)
        assert (np.diff(own.filter(kind="probe")["sent_at"].to_numpy()) >= MINUTE).all()
        assert len(polls.filter(feed_id=feed_id)) == len(set(fetches)) + 1
    assert np.mean(delays) == pytest.approx(result.metrics["mean_delay_seconds"])


@pytest.mark.parametrize("seed", range(12))
def test_later_posts_change_no_earlier_request(seed):
    random = np.random.default_rng(seed)
    rates = random.lognormal(1, 1, random.integers(3, 30))
    feeds = [feed_times(random, 40 + int(20 * rate), rate) for rate in rates]
    cut = START + int(random.uniform(12, 20) * DAY)
    batching = Batching(int(random.integers(2, 30)), delivers=seed % 3 == 0)
    policy = replace(FORECAST, price=300.0, objective="feeds" if seed % 4 == 1 else "posts")
    others = {str(n): feed_times(random, 60, rate) for n, rate in enumerate(rates)}
    known = BatchedReplay(policy, Histories.of(others), batching).with_course()

    def requests():
        later = (cut + random.integers(5 * DAY, size=random.integers(40, 90)) for _ in feeds)
        times = [np.append(own[own < cut], more) for own, more in zip(feeds, later, strict=True)]
        histories = Histories.of({str(number): own for number, own in enumerate(times)})
        replay = replace(known, histories=histories, budget=6 if seed % 2 else None)
        log = np.concatenate(list(replay.log()))
        return log[log["sent_at"] <= cut].tolist(), log[log["sent_at"] > cut].tolist()

    (before, after), (same, other) = requests(), requests()

    assert len(before) > 20
    assert before == same
    assert after != other


def test_the_budget_is_held_when_the_price_comes_from_unlike_feeds():
    train = generated_posts(8, posts_per_feed=60, per_day=4, seed=1)
    posts = generated_posts(40, posts_per_feed=150, per_day=0.8)

    result = nextpoll.replay(posts, "forecast", budget=5, batch=25, train=train)

    assert result.metrics["polls_per_feed_day"] == pytest.approx(5, rel=0.05)


def test_a_busy_season_that_the_training_feeds_share_does_not_move_the_price():
    def posts(seed):
        random = np.random.default_rng(seed)
        days = np.hstack([random.uniform(0, 20, (40, 90)), random.uniform(20, 80, (40, 20))])
        times = START + (days.ravel() * DAY).astype(np.int64)
        return pl.DataFrame(
            {"feed_id": np.arange(40).repeat(110).astype(str), "published_at": times}
        )

    in_hindsight, trained = (
        nextpoll.replay(posts(0), "forecast", budget=2, batch=25, train=train).metrics
        for train in (None, posts(1))
    )

    assert trained["polls_per_feed_day"] == pytest.approx(2, rel=0.05)
    assert trained["delay_ratio"] < 1.15 * in_hindsight["delay_ratio"]


def test_a_lone_quiet_feed_among_busy_ones_is_not_probed():
    random = np.random.default_rng(0)
    rates = {"quiet": 10, **{f"busy{n}": 400 for n in range(24)}}
    feeds = {name: START + random.integers(20 * DAY, size=20 * n) for name, n in rates.items()}
    replay = BatchedReplay(replace(FORECAST, price=9000.0), Histories.of(feeds), Batching(25))

    assert (np.concatenate(list(replay.log()))["kind"] > 0).all()


def test_a_busy_feed_is_polled_and_a_known_change_may_wait_for_company():
    random = np.random.default_rng(0)
    rates = {"busy": 400, "lively": 30, **{f"quiet{n}": 2 for n in range(20)}}
    feeds = {name: START + random.integers(40 * DAY, size=40 * n) for name, n in rates.items()}
    replay = BatchedReplay(replace(FORECAST, price=5000.0), Histories.of(feeds), Batching(20))

    log = np.concatenate(list(replay.log()))

    def waits(feed):
        """From each probe that shows a new post to the next fetch."""
        own, posts = log[log["feed"] == feed], np.sort([*feeds.values()][feed])
        probes, fetches = own["sent_at"][own["kind"] <= 0], own["sent_at"][own["kind"] > 0]
        changed = probes[1:][np.diff(np.searchsorted(posts, probes)) > 0]
        return fetches[np.searchsorted(fetches, changed)] - changed

    assert (log["kind"][log["feed"] == 0] > 0).all()
    assert (waits(1) > MINUTE).mean() > 0.3
    assert np.median(waits(2)) == 1


def test_weights_and_the_longest_interval_count():
    wishes = {"weights": {"feed0": 100}, "longest": {"feed1": timedelta(hours=3)}}
    plain, wished = (nextpoll.replay(QUIET, "forecast", batch=10, **own) for own in ({}, wishes))

    before, after = (each.feeds["mean_delay_seconds"][0] for each in (plain, wished))
    assert after < before / 2
    polls = wished.polls().filter(feed_id="feed1")["polled_at"].dt.epoch("s")
    assert polls.diff().max() == 3 * HOUR


def test_probes_that_deliver_need_hardly_any_fetch():
    random = np.random.default_rng(0)
    histories = Histories.of({str(n): feed_times(random, 70, per_day=1) for n in range(40)})
    replay = BatchedReplay(replace(FORECAST, price=50.0), histories, Batching(10, True, 50))

    log, figures = np.concatenate(list(replay.log())), totals(feed_sums(replay.outcome()))

    assert figures["posts"] == 40 * 40
    assert figures["requests"] == (log["kind"] >= 0).sum()
    assert (log["kind"] > 0).sum() < 0.1 * figures["requests"]
    assert figures["delay_ratio"] < 0.15


@pytest.mark.parametrize("seed", range(20))
def test_probes_take_the_worthiest_feeds_for_as_long_as_they_pay(seed):
    random = np.random.default_rng(seed)
    count, size = random.integers(1, 200), int(random.integers(1, 30))
    looked_at, ripe = -random.integers(1, 9, count) * 60.0, random.choice([300.0, 420, 900], count)
    worth = (looked_at / ripe) ** 2
    best = np.sort(worth)[::-1]
    paying = [
        best[at : at + size] for at in range(0, count, size) if best[at:][:size].sum() >= size
    ]

    probes = Candidates(Batching(size), looked_at, ripe, np.ones(count)).probes(0)

    chosen = [index for probe in probes for index in probe]
    assert len(set(chosen)) == len(chosen) and len(probes) == len(paying)
    assert sorted(worth[chosen]) == pytest.approx(sorted(w for probe in paying for w in probe))


@pytest.mark.parametrize(
    ("policy", "batch", "remedy"),
    [("ttl-0.1", 25, "Use the policy forecast"), ("forecast", 0, "from 1 to 1,000")],
)
def test_a_batch_that_cannot_work_is_refused(policy, batch, remedy):
    with pytest.raises(nextpoll.NextpollError, match=remedy):
        nextpoll.replay(QUIET, policy, batch=batch)
