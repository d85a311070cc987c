"""Daily totals outlast the log, and health owns up to feeds that keep failing."""

import time

import pytest

from nextpoll.monitor.savings import DayTotals, daily_periods, total_of
from nextpoll.polling.status_text import health_text
from nextpoll.times import DAY, HOUR
from tests.support import free_port
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.http import Response
from tests.support.polling import poll
from warehouse.feeds.web import watch_urls
from warehouse.monitor.totals import read_totals
from warehouse.polling.health import read_health

START = int(time.time()) // DAY * DAY - 30 * DAY + HOUR


@pytest.mark.postgres
def test_totals_are_the_sums_of_the_log_and_stay_when_it_goes(workspace):
    now = START
    blogs = {"a": Blog([START - 60, START + 600]), "b": Blog([], answer=Response(status=500))}
    with Blogs(blogs, lambda: now) as served:
        served.watched_in(workspace)
        for now in (START, START + HOUR, START + 20 * DAY):
            poll(workspace, lambda now=now: now, everything=True)

    with workspace.database.read() as connection:
        first, last = read_totals(connection, "default")
    assert first == DayTotals("web", START - HOUR, START, START + HOUR, 2, 4, 2, 2, 1, HOUR - 600)
    assert (last.requests, rows(workspace, "SELECT count(*) FROM poll_log")) == (2, [(2,)])
    assert rows(workspace, "SELECT times, last_at FROM poll_errors") == [(1, now)]


@pytest.mark.postgres
def test_health_is_not_ok_while_a_feed_keeps_failing(workspace):
    said = []
    with Blogs({"a": Blog([START - 60]), "b": Blog([], answer=Response(status=404))}) as served:
        served.watched_in(workspace)
        with workspace.database.write() as connection:
            watch_urls(connection, "default", {f"http://127.0.0.1:{free_port()}/c": None}, 0)
        for now in range(START, START + 3 * HOUR, HOUR):
            poll(workspace, lambda now=now: now, everything=True)
            said.append(health_text(read_health(workspace, "default", now), None).split("\n")[1])

    assert [line.split(None, 1)[1] for line in said] == [
        *("ok", "ok", "degraded. 2 feeds keep failing.")
    ]


def test_a_timer_is_charged_for_the_time_watched_and_not_for_idle_days():
    days = daily_periods(
        [
            DayTotals("web", 0, 12 * HOUR, 20 * HOUR, feeds=10, requests=20),
            DayTotals("web", DAY, DAY + 8 * HOUR, DAY + 20 * HOUR, feeds=0, requests=60),
            DayTotals("x", DAY, DAY + 8 * HOUR, DAY + 10 * HOUR, feeds=4, requests=2),
            DayTotals("web", 9 * DAY, 9 * DAY, 9 * DAY + 4 * HOUR, feeds=10, requests=10),
        ]
    )

    assert [day.hourly_requests for day in days] == [80, 248, 40]
    assert (total_of(days).requests, total_of(days).timer_delay_seconds) == (92, 2 * HOUR)
