import json
import time

import numpy as np
import pytest

from nextpoll.scheduling.registry import FORECAST
from nextpoll.times import DAY, HOUR, MINUTE, WEEK
from tests.support.collection import column, rows, served_ids, sign_in, stored_ids, watch
from tests.support.platforms import DOUBLES, Entry
from tests.support.polling import configure, follow, poll
from tests.support.probing import (
    PROBES,
    Authors,
    catches_up,
    mean_delay,
    replayed,
    requests_to,
)
from warehouse.monitor.pulse import read_pulse
from warehouse.polling import schedules
from warehouse.polling.health import read_health


def steady(clock, feeds, per_day, days):
    """Histories with 30 posts so far, and then posts at random for so many days."""
    random = np.random.default_rng(0)
    spans = [(-int(30 / per_day * DAY), 0, 30), (0, int(days * DAY) + 1, round(per_day * days))]
    return [
        clock.now + np.sort(np.concatenate([random.integers(*span) for span in spans]))
        for _ in range(feeds)
    ]


@pytest.fixture
def serving(workspace, clock, monkeypatch, request):
    """Starts a double with watched accounts. It fails the test if a limit or a rule is broken."""

    def serve(platform, histories, repost_share=0, **options):
        authors = Authors(histories, clock, repost_share)
        double = DOUBLES[platform](authors.accounts, clock, **options).__enter__()
        request.addfinalizer(lambda: double.__exit__(None))
        sign_in(monkeypatch, double)
        watch(workspace, double)
        return double, authors

    return serve


def settle(workspace, clock, hours=3):
    """Poll until every feed has had its first probe, and the fetch that follows that."""
    follow(workspace, clock, clock.now + hours * HOUR, lambda: None)
    assert column(workspace, "SELECT DISTINCT reason FROM schedules") == [
        "probes watch it, and this poll checks on them"
    ]


@pytest.mark.parametrize("platform", PROBES)
def test_probes_are_on_by_default_and_beat_a_timer(workspace, clock, serving, platform):
    start, end = clock.now, clock.now + DAY
    double, authors = serving(platform, steady(clock, feeds=14, per_day=2, days=1))

    follow(workspace, clock, end, authors)

    requests = len(double.requests)
    assert column(workspace, "SELECT sum(requests) FROM poll_totals") == [requests]
    assert catches_up(workspace, clock, double, authors)
    assert mean_delay(workspace, start, end) < 14 * DAY / requests / 2 / 2


def test_at_one_price_live_probes_spend_as_the_replay_does(workspace, clock, serving, monkeypatch):
    configure(workspace, "[polling]\nhold_budget = false")
    monkeypatch.setattr("scrapers.polling.groups.discount", lambda *_: 400 / FORECAST.price)
    histories, start = steady(clock, feeds=18, per_day=2, days=2), clock.now + DAY // 2
    double, authors = serving("bluesky", histories)
    follow(workspace, clock, start, authors)
    before = len(double.requests)

    follow(workspace, clock, start + DAY, authors)

    requests, _ = replayed("bluesky", histories, start, start + DAY, price=400)
    assert len(double.requests) - before == pytest.approx(requests, rel=0.1)


@pytest.mark.postgres
def test_one_round_fetches_just_the_accounts_that_have_changed(workspace, clock, serving):
    double, authors = serving("bluesky", steady(clock, 25, 1, 0))
    settle(workspace, clock)
    clock.now += HOUR
    for account in authors.accounts[:2]:
        account.publish(clock.now - MINUTE)
    with workspace.database.read() as connection:
        assert schedules.has_due_feeds(connection, "default", clock.now)

        assert read_pulse(connection, "default", clock.now + HOUR).stoppage(HOUR)

    counts = poll(workspace, clock)

    assert (counts["probes"], counts["requests"], counts["new_posts"]) == (1, 3, 2)
    assert stored_ids(workspace) == served_ids(double)


@pytest.mark.parametrize("fault", ["stale", "frozen", "reposts"])
def test_what_probes_miss_is_fetched_blindly_and_moves_the_budget(workspace, clock, serving, fault):
    histories = steady(clock, feeds=12, per_day=2, days=3)
    double, authors = serving("bluesky", histories, repost_share=0.5 * (fault == "reposts"))
    double.probe_lag = {"stale": 20 * MINUTE, "frozen": 100 * DAY}.get(fault, 0)

    follow(workspace, clock, clock.now + 3 * DAY, authors)

    (probes,) = read_health(workspace, "default", clock.now).probes
    low, high = {"stale": (0, 0.2), "frozen": (0.5, 1), "reposts": (0.25, 0.6)}[fault]
    assert low < probes.missed_share < high
    last_day = f"SELECT outcome = 'probed' FROM poll_log WHERE polled_at > {clock.now - DAY}"
    assert (np.mean(column(workspace, last_day)) > 0.4) == (fault == "stale")
    assert catches_up(workspace, clock, double, authors)


def test_a_post_that_a_deletion_hides_is_found(workspace, clock, serving):
    double, authors = serving("mastodon", steady(clock, 3, 1, 0))
    settle(workspace, clock, hours=12)
    authors.accounts[0].posts.pop()
    hidden = authors.accounts[0].publish(clock.now)

    follow(workspace, clock, clock.now + WEEK, authors)

    assert double.post_id(hidden) in stored_ids(workspace)


def test_each_server_is_probed_by_itself_and_an_old_one_is_polled(workspace, clock, serving):
    (new, _), (old, authors) = (serving("mastodon", steady(clock, 6, 1, 1)) for _ in range(2))
    old.version = (4, 2)

    follow(workspace, clock, clock.now + DAY, authors)

    by_server = {each.server: each for each in read_health(workspace, "default", clock.now).probes}
    assert (by_server[new.host].probed_feeds, by_server[old.host].probed_feeds) == (6, 0)
    assert "404" in by_server[old.host].error
    assert requests_to(old, "several") <= 3 < requests_to(new, "several")
    assert requests_to(old, "statuses") > 6 * 3

    old.version = (4, 3)
    follow(workspace, clock, clock.now + 2 * DAY, authors)
    assert [each.probed_feeds for each in read_health(workspace, "default", clock.now).probes] == [
        6,
        6,
    ]


def test_faults_of_probes_pass_and_an_account_that_goes_is_noticed(workspace, clock, serving):
    double, authors = serving("bluesky", steady(clock, 10, 1, 0))
    settle(workspace, clock, hours=6)
    double.faults.extend(["5xx", "throttle", "garbage"])
    authors.accounts[0].state = "suspended"
    late = authors.accounts[1].publish(clock.now)

    follow(workspace, clock, clock.now + 2 * HOUR, authors)

    assert double.post_id(late) in stored_ids(workspace)
    assert column(workspace, "SELECT state FROM feeds ORDER BY key")[:2] == ["suspended", "active"]
    assert rows(workspace, "SELECT failures, error FROM probe_groups") == [(0, None)]


@pytest.mark.parametrize("setting", ["[polling]\nprobes = false", "[platforms.youtube]\nbatch = 1"])
def test_probes_can_be_switched_off(workspace, clock, serving, setting):
    double, _ = serving("youtube", steady(clock, 8, 1, 0))
    settle(workspace, clock, hours=12)
    probes = requests_to(double, "channels")
    configure(workspace, setting)

    follow(workspace, clock, clock.now + DAY)

    assert requests_to(double, "channels") == probes > 0
    assert all("its policy" in each for each in column(workspace, "SELECT reason FROM schedules"))


def test_x_is_billed_for_searches_and_stops_at_its_cap(workspace, clock, serving):
    double, authors = serving("x", steady(clock, 4, 1, 0))
    follow(workspace, clock, clock.now + 6 * HOUR)
    configure(workspace, "[platforms.x]\nmax_dollars = 4\ncap_period = 'ever'")
    for _ in range(6):
        for _ in range(120):
            authors.accounts[0].publish(clock.now)
        clock.now += 3 * HOUR
        poll(workspace, clock)

    (billed,) = column(workspace, "SELECT sum(microdollars) FROM quota_spending")
    assert billed / 1e6 == pytest.approx(double.dollars) and 2.5 < double.dollars <= 4
    assert column(workspace, "SELECT sum(new_posts) FROM poll_log WHERE outcome = 'delivered'")[0]
    assert "max_dollars" in column(workspace, "SELECT error FROM probe_groups")[0]


@pytest.mark.postgres
def test_x_reads_timelines_after_a_long_pause_and_behind_what_searches_brought(
    workspace, clock, serving
):
    double, authors = serving("x", steady(clock, 4, 1, 0))
    follow(workspace, clock, clock.now + 6 * HOUR)
    # The search never lists this one, and sixty others come after it.
    authors.accounts[0].publish(clock.now - HOUR * 3, repost_of=Entry(1_000_001, clock.now))
    for _ in range(60):
        authors.accounts[0].publish(clock.now)
    follow(workspace, clock, clock.now + 2 * HOUR)
    assert len(stored_ids(workspace)) == len(served_ids(double)) - 1
    for account in authors.accounts:
        account.publish(clock.now + HOUR)
    clock.now += 9 * DAY

    counts = poll(workspace, clock)

    assert not counts["probes"] and not counts["gaps"]
    assert stored_ids(workspace) == served_ids(double)


@pytest.mark.postgres
def test_status_says_how_feeds_are_watched(workspace, clock, serving, cli):
    clock.now = int(time.time()) - DAY // 2
    double, authors = serving("bluesky", steady(clock, 10, 2, 1))
    probed, fixed = map(double.source, authors.accounts[:2])
    poll(workspace, clock)
    cli("override", fixed, "--interval", "1h")
    poll(workspace, clock, everything=True)
    follow(workspace, clock, int(time.time()), authors)

    health, text = json.loads(cli("status", "--json").out), cli("status").out

    ways = {each["way"]: each for each in health["ways"]}
    assert {name: way["feeds"] for name, way in ways.items()} == {"polled": 1, "probed": 9}
    assert sum(way["requests"] for way in ways.values()) == len(double.requests)
    assert 0 < ways["probed"]["mean_delay_seconds"] < HOUR
    assert "mean delay" in text and f"{double.host}  9 " in text
    assert [json.loads(cli("status", name, "--json").out)["way"] for name in (probed, fixed)] == [
        "probed",
        "polled",
    ]
