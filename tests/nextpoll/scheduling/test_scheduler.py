"""The public scheduler."""

import json
import re
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nextpoll
from benchmarks.forecast_feeds import poisson
from benchmarks.scheduler import at, follow
from nextpoll import NextpollError, Scheduler
from nextpoll.times import DAY, HOUR
from tests.support.histories import START, feed_times

NOW = at(START + 20 * DAY)
POSTS = feed_times(np.random.default_rng(0), 200, per_day=5)
PAST = [at(time) for time in POSTS[POSTS < START + 20 * DAY]]


def polls(scheduler, report, count=60):
    """Follow one feed whose every tenth post is dated hours ahead."""
    stated = POSTS + 3 * HOUR * (np.arange(len(POSTS)) % 10 == 0)
    times, seen = [NOW], 0
    for _ in range(count):
        shown = int(np.searchsorted(POSTS, times[-1].timestamp()))
        dates = [at(time) for time in report(stated, seen, shown)]
        times.append(scheduler.observe("a", times[-1], dates))
        seen = shown
    return times


def only_the_new(stated, seen, shown):
    return stated[seen:shown]


@pytest.mark.parametrize(("budget", "objective"), [(2, "posts"), (12, "posts"), (6, "feeds")])
def test_it_holds_its_budget(budget, objective):
    random = np.random.default_rng(0)
    feeds = {str(rate): feed_times(random, 70 * rate, rate) for rate in (1, 2, 5, 20, 60)}

    spent, _ = follow(Scheduler(budget, objective=objective), feeds, START + 5 * DAY, days=60)

    assert spent == pytest.approx(budget, rel=0.05)


def test_many_feeds_that_start_together_begin_without_a_debt():
    scheduler = Scheduler()

    first, *_, last = (scheduler.observe(str(n), NOW, PAST) for n in range(500))

    assert last - NOW < 1.3 * (first - NOW)


def test_reporting_the_whole_page_is_like_reporting_the_new_posts():
    whole = polls(Scheduler(), lambda stated, seen, shown: stated[:shown][::-1])

    assert whole == polls(Scheduler(), only_the_new)
    assert whole != polls(Scheduler(), lambda stated, seen, shown: [] if seen else stated[:shown])


def test_one_that_is_saved_and_loaded_at_every_poll_gives_the_same_polls():
    options = {"weights": {"a": 3}, "longest": timedelta(hours=9), "window": 4}

    class Reloading:
        saved = Scheduler(4, objective="feeds", **options).dumps()

        def observe(self, *poll):
            scheduler = Scheduler.loads(self.saved)
            next_at = scheduler.observe(*poll)
            self.saved = scheduler.dumps().encode()
            assert Scheduler.loads(self.saved).due(next_at) == ["a"]
            return next_at

    kept = Scheduler(4, objective="feeds", **options)

    assert polls(Reloading(), only_the_new) == polls(kept, only_the_new)


def test_feeds_stay_due_until_observed_and_the_most_urgent_come_first():
    scheduler = Scheduler(weights={"valued": 100})
    for name, dates in {"quiet": PAST[::20], "busy": PAST, "valued": PAST[::20]}.items():
        scheduler.observe(name, NOW, dates)
    assert scheduler.due(NOW) == []
    scheduler.add("new")
    later = NOW + timedelta(days=3)

    assert scheduler.due(later) == scheduler.due(later) == ["new", "valued", "busy", "quiet"]
    assert scheduler.due(NOW) == ["new"]
    scheduler.observe("new", later, [])
    scheduler.postpone("busy", later + timedelta(seconds=1))
    scheduler.remove("valued")
    assert (scheduler.due(later), len(scheduler)) == (["quiet"], 3)
    assert scheduler.due(later + timedelta(seconds=1)) == ["busy", "quiet"]


@pytest.mark.parametrize("wish", [{"weight": 50}, {"longest": timedelta(hours=1)}, {"window": 1}])
def test_a_feeds_settings_bring_its_polls_closer(wish):
    scheduler = Scheduler(1)
    scheduler.add("a", **wish)

    dates = [at(time) for time in poisson(np.random.default_rng(0), 10, 20)]

    own, usual = (
        each.observe("a", dates[-1], dates) - dates[-1] for each in (scheduler, Scheduler(1))
    )

    assert own < usual / 2


def test_it_goes_on_learning_after_a_poll_by_a_wrong_clock():
    misled = Scheduler()
    misled.observe("a", NOW + timedelta(days=9000), [])

    assert polls(misled, only_the_new)[-1] - NOW < timedelta(days=12)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: Scheduler(0), "cannot be spent"),
        (lambda: Scheduler("6"), "no number"),
        (lambda: Scheduler(policy=print), "by its name"),
        (lambda: Scheduler(objective="both"), "'posts' or 'feeds'"),
        (lambda: Scheduler(weights={"a": float("nan")}), "weight of feed a"),
        (lambda: Scheduler(longest=3600), "no unit"),
        (lambda: Scheduler().add("a", window=0), "window of feed a"),
        (lambda: Scheduler().observe("a", NOW.replace(tzinfo=None), []), "with a zone"),
        (lambda: Scheduler().observe("a", NOW, ["yesterday"]), "'yesterday'"),
        (lambda: Scheduler().observe("a", NOW, NOW), "Give a list"),
        (lambda: Scheduler.loads(Scheduler().dumps()[:-9]), "damaged"),
        (lambda: Scheduler.loads(b"\x80\x04N."), "no saved Scheduler"),
        (lambda: Scheduler.loads("[]"), "no saved Scheduler"),
        (
            lambda: Scheduler.loads(json.dumps({"kind": "nextpoll.Scheduler", "version": 9})),
            "newer",
        ),
    ],
)
def test_mistakes_name_their_cause(mistake, cause):
    with pytest.raises(NextpollError, match=cause):
        mistake()


def test_the_manuals_loop_follows_its_feeds_and_resumes(tmp_path):
    page = (Path(nextpoll.__file__).parents[1] / "docs" / "scheduler.md").read_text()
    example, clock, fetched = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], [NOW], []

    def sleep(seconds):
        clock[0] += timedelta(seconds=30 * seconds)
        if (clock[0] - NOW).total_seconds() % (5 * DAY) == 0:
            raise KeyboardInterrupt

    def fetch(url):
        fetched.append((url, clock[0]))
        if url == "down":
            raise ConnectionError
        return [date for date in map(at, POSTS) if date < clock[0]][-20:]

    names = {}
    exec(example, names)
    names.update(
        time=SimpleNamespace(sleep=sleep), datetime=SimpleNamespace(now=lambda _: clock[0])
    )
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            names["follow"](["up", "down"], fetch, tmp_path / "state.json")

    times = [time for url, time in fetched if url == "up"]
    assert len(example.splitlines()) <= 20
    assert len(times) == pytest.approx(10 * 6, rel=0.25)
    assert len(fetched) - len(times) == 10 * 24
    assert NOW + timedelta(days=5) not in times
