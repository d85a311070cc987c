import pytest

from nextpoll.times import DAY, HOUR
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column, rows, served_ids, sign_in, stored_ids, watch
from tests.support.http import Response
from tests.support.platforms import DOUBLES, account
from tests.support.polling import configure, follow, poll, schedule_of, set_schedule, stored


def burst(clock, before=5, after=17):
    return [*range(clock.now - before, clock.now), *range(clock.now + 1, clock.now + 1 + after)]


@pytest.mark.postgres
def test_a_burst_is_paged_back_to_or_else_recorded_as_a_gap(workspace, clock):
    times, start = burst(clock), clock.now
    blogs = {
        "paged": Blog(times, 5, "wordpress"),
        "pinned": Blog(times, 5, "wordpress", pinned=0),
        "was-empty": Blog(times[5:], 5, "wordpress"),
        "roomy": Blog(times, 18),
        "short": Blog(times, 5),
        "cached": Blog(times, 5, "ignored"),
    }
    with Blogs(blogs, clock) as server:
        server.watched_in(workspace)
        set_schedule(workspace, server.address("short"), fixed_policy="static-24h")
        poll(workspace, clock)
        clock.now += 4 * HOUR
        poll(workspace, clock, everything=True)

    whole, holed = list(range(22)), [*range(5), *range(17, 22)]
    assert [stored(workspace)[name] for name in blogs] == [
        whole,
        whole,
        whole[:17],
        whole,
        holed,
        holed,
    ]
    gaps = rows(workspace, "SELECT feed_key, start_at, end_at FROM gaps ORDER BY feed_key")
    assert gaps == [(5, start - 1, start + 13), (6, start - 1, start + 13)]
    assert schedule_of(workspace, "short").next_poll_at == clock.now + 2 * HOUR


def test_an_interrupted_walk_resumes_although_the_pages_have_shifted(workspace, clock):
    blog = Blog([*burst(clock), *range(clock.now + 500, clock.now + 507)], 5, "wordpress")

    def third_page_fails(request):
        fails = request.query.get("paged") == "3"
        return Response(status=502) if fails else blog.feed(request, clock.now)

    with Blogs({"blog": blog}, clock) as server:
        server.watched_in(workspace)
        poll(workspace, clock)
        clock.now, blog.answer = clock.now + 100, third_page_fails
        poll(workspace, clock, everything=True)
        assert len(stored(workspace)["blog"]) == 15
        clock.now, blog.answer = clock.now + HOUR, None
        poll(workspace, clock)

    assert stored(workspace) == {"blog": list(range(29))}
    assert rows(workspace, "SELECT * FROM gaps") == []


def test_an_older_page_that_keeps_failing_becomes_a_gap(workspace, clock):
    blog = Blog(burst(clock), 5, "wordpress")
    blog.answer = lambda request: (
        Response(status=500) if request.query else blog.feed(request, clock.now)
    )
    with Blogs({"blog": blog}, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, clock.now + DAY)

    assert column(workspace, "SELECT reason FROM gaps") == [
        "an older page failed: the server answered 500"
    ]
    assert schedule_of(workspace, "blog").failures == 0


def test_a_post_that_turns_up_behind_the_first_page_is_found_by_a_reread(workspace, clock):
    blog = Blog(list(range(clock.now + 1, clock.now + 13)), 5, "wordpress", hidden={4})
    with Blogs({"blog": blog}, clock) as server:
        server.watched_in(workspace)
        for _ in range(11):
            poll(workspace, clock, everything=True)
            blog.hidden = blog.hidden if len(server.requests) < 4 else set()
            clock.now += 100

    assert stored(workspace) == {"blog": list(range(12))}


@pytest.mark.parametrize("platform", DOUBLES)
def test_each_platform_is_followed_through_bursts_and_faults(
    platform, workspace, clock, monkeypatch
):
    busy, gone = account(1, posts=4), account(2, posts=1, state="gone")
    with DOUBLES[platform]([busy, gone], clock, page_cap=5) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)
        poll(workspace, clock)
        for faults in ([], [None, "5xx", "empty"], [None, "throttle", "drop"]):
            for second in range(13):
                busy.publish(clock.now + second)
            clock.now += DAY
            double.faults.extend(faults)
            for _ in range(3):
                poll(workspace, clock, everything=True)
                clock.now += 9 * HOUR

    assert stored_ids(workspace) == served_ids(double)
    assert column(workspace, "SELECT state FROM feeds ORDER BY key") == ["active", "gone"]
    assert rows(workspace, "SELECT * FROM gaps") == []


def test_short_of_quota_the_most_waiting_goes_first_and_none_starves(workspace, clock, monkeypatch):
    configure(workspace, "[platforms.bluesky]\nmax_requests = 9\ncap_period = 'day'")
    accounts = [account(number, posts=1) for number in range(1, 19)]
    for hour in range(60):
        for busy in accounts[-4:]:
            busy.publish(clock.now - DAY - HOUR * (60 - hour))
    with DOUBLES["bluesky"](accounts, clock) as double:
        keys = watch(workspace, double)
        polled = []
        for _ in range(12):
            poll(workspace, clock, everything=True)
            query = f"SELECT feed_key FROM poll_log WHERE polled_at = {clock.now}"
            polled.append(set(column(workspace, query)))
            clock.now += DAY

    assert len(double.requests) == 12 * 9
    assert set().union(*polled[:3]) == set().union(*polled[6:]) == set(keys)
    assert all(day >= set(keys[-4:]) for day in polled[3:])


def test_a_missing_credential_holds_up_only_its_platform(workspace, clock):
    with (
        DOUBLES["x"]([account(1)], clock) as double,
        Blogs({"blog": Blog([10**9])}, clock) as server,
    ):
        watch(workspace, double)
        server.watched_in(workspace)
        poll(workspace, clock)

    assert stored(workspace) == {"blog": [0]}
    assert "Set NEXTPOLL_X_" in column(workspace, "SELECT reason FROM server_holds")[0]
