"""What a poller meets over months: outages, wrong clocks, damaged files and news mid-poll."""

import contextlib
import time
from dataclasses import replace

import pytest
import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.times import DAY, HOUR, MINUTE
from pipelines import launch
from pipelines.cli.commands import polling as poll_command
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column, rows, sign_in, stored_ids, watch
from tests.support.platforms import DOUBLES, account
from tests.support.polling import follow, poll, poll_times, schedule_of, set_schedule, stored
from warehouse.polling import tail
from warehouse.polling.health import read_health
from warehouse.polling.schedules import has_due_feeds, poll_by


@contextlib.contextmanager
def blogs_on_hosts(workspace, clock, count, times):
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(Blogs({str(n): Blog(times)}, clock)).watched_in(workspace)
            for n in range(count)
        ]


def cut_off(servers, is_down=True):
    for server in servers:
        for blog in server.blogs.values():
            blog.answer = (lambda _: None) if is_down else None


@contextlib.contextmanager
def statements(workspace):
    seen = []

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    sa.event.listen(workspace.database.engine, "before_cursor_execute", note)
    yield seen
    sa.event.remove(workspace.database.engine, "before_cursor_execute", note)


def with_id(response, old, new):
    body = response.body if isinstance(response.body, str) else response.body.decode()
    return replace(response, body=body.replace(f'"{old}"', f'"{new}"'))


@pytest.mark.parametrize("local", [0, 1], ids=["all", "but-a-local-server"])
def test_after_an_outage_every_feed_is_tried_within_minutes(workspace, clock, local):
    with blogs_on_hosts(workspace, clock, 4, [clock.now - 5]) as servers:
        for n, server in enumerate(servers):
            set_schedule(workspace, server.address(str(n)), fixed_policy="static-1h")
        poll(workspace, clock)
        cut_off(servers[local:])
        follow(workspace, clock, back := clock.now + 7 * HOUR)
        cut_off(servers, is_down=False)
        clock.now = back
        follow(workspace, clock, back + 15 * MINUTE)

    assert [schedule_of(workspace, f"/{n}").failures for n in range(4)] == [0] * 4
    assert all(poll_times(workspace)[str(n)][-1] >= back for n in range(local, 4))


def test_a_server_that_alone_is_down_is_tried_less_and_less(workspace, clock):
    with blogs_on_hosts(workspace, clock, 3, [clock.now - 5]) as servers:
        for n, server in enumerate(servers):
            set_schedule(workspace, server.address(str(n)), fixed_policy="static-1h")
        poll(workspace, clock)
        cut_off(servers[:1])
        follow(workspace, clock, clock.now + DAY)

    assert len(servers[0].requests) < 25  # Every ten minutes would be 144.


def test_requests_that_never_left_cost_no_quota(workspace, clock, monkeypatch):
    with DOUBLES["x"]([account(2, posts=1)], clock) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)

    assert poll(workspace, clock)["failed"] == 1
    assert rows(workspace, "SELECT requests, microdollars FROM quota_spending") == [(0, 0)]
    assert column(workspace, "SELECT requests FROM quota_requests") == [0]


@pytest.mark.postgres
@pytest.mark.parametrize("error", [30 * DAY, -30 * DAY], ids=["fast", "slow"])
def test_a_round_under_a_wrong_clock_does_not_stop_polling(workspace, clock, error):
    blog = Blog([clock.now - 5, clock.now + 5])
    with Blogs({"blog": blog}, clock).watched_in(workspace):
        poll(workspace, clock)
        poll(workspace, lambda: clock.now + error, everything=True)
        clock.now += 10
        if error > 0:
            assert "clock" in read_health(workspace, "default", clock.now).stoppage(HOUR)
        with workspace.database.read() as connection:
            assert has_due_feeds(connection, "default", clock.now)
        poll(workspace, clock)

    assert stored(workspace) == {"blog": [0, 1]}
    assert clock.now < schedule_of(workspace, "blog").next_poll_at <= clock.now + 7 * DAY
    assert read_health(workspace, "default", clock.now).stoppage(HOUR) is None


def test_a_quota_that_ran_out_under_a_fast_clock_is_not_waited_for(workspace, clock, monkeypatch):
    with DOUBLES["bluesky"]([account(2, posts=1)], clock) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)
        poll(workspace, clock)
        with workspace.database.write() as connection:
            ahead = clock.now + 30 * DAY
            connection.execute(sa.text(f"UPDATE quota_buckets SET blocked_until = {ahead}"))
            connection.execute(
                sa.text(f"UPDATE quota_requests SET frees_at = {ahead}, requests = 9999")
            )

        assert poll(workspace, clock, everything=True)["polled"] == 1


@pytest.mark.postgres
def test_a_platforms_post_with_an_endless_id_is_stored_once(workspace, clock, monkeypatch):
    endless = "".join(str(n**7) for n in range(1, 300))
    with DOUBLES["mastodon"]([account(2, posts=3)], clock) as double:
        respond = double._server.respond
        double._server.respond = lambda request: with_id(respond(request), "2000003", endless)
        sign_in(monkeypatch, double)
        watch(workspace, double)
        for _ in range(2):
            assert poll(workspace, clock, everything=True)["failed"] == 0

    assert sorted(map(len, stored_ids(workspace))) == [7, 7, 32]


def test_a_ping_during_a_poll_brings_on_another(workspace, clock):
    def ping_meanwhile(request):
        blog.answer = None
        response = blog.feed(request, clock.now)
        blog.times.append(clock.now - 1)
        with workspace.database.write() as connection:
            poll_by(connection, 1, clock.now, "its hub said that it has changed")
        return response

    blog = Blog([clock.now - 5], answer=ping_meanwhile)
    with Blogs({"blog": blog}, clock).watched_in(workspace):
        follow(workspace, clock, clock.now)

    assert stored(workspace) == {"blog": [0, 1]}


def test_a_poll_reads_no_history_and_needs_no_recent_sqlite(workspace, clock):
    blog = Blog([clock.now - 5, clock.now + 5])
    with Blogs({"blog": blog}, clock).watched_in(workspace), statements(workspace) as seen:
        poll(workspace, clock)
        assert any("count(*)" in each and "FROM posts" in each for each in seen)
        assert not any("RETURNING" in each for each in seen)
        seen.clear()
        clock.now += 10
        poll(workspace, clock, everything=True)

    assert not any("count(*)" in each and "FROM posts" in each for each in seen)
    assert schedule_of(workspace, "blog").post_count == 2


def test_following_a_quiet_dataset_reads_no_posts(workspace, clock):
    blog = Blog([clock.now - 5, clock.now + 5])
    with Blogs({"blog": blog}, clock).watched_in(workspace):
        poll(workspace, clock)
        lines = tail.follow(workspace.database, "default", 0)
        assert "Post 0" in next(lines) and next(lines) == ""
        with statements(workspace) as seen:
            assert next(lines) == ""
        clock.now += 10
        poll(workspace, clock, everything=True)

    assert not any("posts" in each for each in seen)
    assert "Post 1" in next(lines)


def test_a_damaged_plan_is_named_and_stops_no_poll(workspace, clock, cli):
    workspace.artifacts.write_bytes("polling_plan/default.parquet", b"PAR1 cut short")
    with Blogs({"blog": Blog([clock.now - 5])}, clock).watched_in(workspace):
        assert poll(workspace, clock)["new_posts"] == 1

    assert "polling_plan/default.parquet is damaged" in cli("status").out


def test_an_endless_poll_outlives_a_failed_run_but_not_a_failed_start(cli, monkeypatch):
    failures = []

    def failing(*_):
        raise failures.pop(0)

    monkeypatch.setattr(launch, "launch", failing)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    failures += [NextpollError("There are no feeds.")]
    assert "There are no feeds." in cli("poll", status=1).err

    monkeypatch.setattr(poll_command, "_SECONDS_TO_START", 0)
    failures += [OSError(28, "No space left on device"), RuntimeError(), KeyboardInterrupt()]
    said = cli("poll", status=130).err
    assert "is full" in said and said.count("starts again") == 2
