from itertools import pairwise

import pytest

from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column
from tests.support.http import Response
from tests.support.polling import follow, poll, poll_times, schedule_of, set_schedule, stored


def test_requests_are_conditional_until_a_server_is_caught_lying(workspace, clock):
    times = [clock.now - 5, clock.now + 5]
    with Blogs({"honest": Blog(times), "liar": Blog(times, etag='"same"')}, clock) as server:
        server.watched_in(workspace)
        for _ in range(12):
            poll(workspace, clock, everything=True)
            clock.now += 10

    def conditional(name):
        return ["If-None-Match" in request.headers for request in server.asked(name)]

    assert conditional("honest") == [False, *[True] * 9, False, True]
    assert conditional("liar") == [False, *[True] * 9, False, False]
    assert stored(workspace) == {"honest": [0, 1], "liar": [0, 1]}


def test_the_publishers_wishes_lengthen_the_interval(workspace, clock):
    clock.now -= clock.now % DAY
    blogs = {
        "plain": Blog([]),
        "cached": Blog([], headers={"Cache-Control": "public, max-age=9000", "Age": "1800"}),
        "for-ever": Blog([], headers={"Cache-Control": "max-age=31536000"}),
        "ttl": Blog([], head="<ttl>180</ttl>"),
        "asleep": Blog(
            [], head="<skipHours><hour>1</hour><hour>2</hour><hour>3</hour></skipHours>"
        ),
    }
    with Blogs(blogs, clock) as server:
        server.watched_in(workspace)
        for name in blogs:
            set_schedule(workspace, server.address(name), fixed_policy="static-1h")
        for _ in ("a feed", "not modified"):
            poll(workspace, clock, everything=True)
            hours = [
                (schedule_of(workspace, name).next_poll_at - clock.now) / HOUR for name in blogs
            ]
            assert hours == [1, 2, 24, 3, 4]


@pytest.mark.postgres
def test_retry_after_binds_even_a_forced_poll_and_a_second_refusal_the_whole_server(
    workspace, clock
):
    refusal = Response(status=429, headers={"Retry-After": "600"})
    blogs = {"a": Blog([1], answer=refusal), "b": Blog([1]), "c": Blog([1])}
    with Blogs(blogs, clock) as server:
        server.watched_in(workspace)
        poll(workspace, clock)
        poll(workspace, clock, everything=True)
        assert [len(server.asked(name)) for name in blogs] == [1, 2, 2]

        blogs["b"].answer = blogs["c"].answer = refusal
        poll(workspace, clock, everything=True)
        blogs["d"] = Blog([1])
        server.watched_in(workspace).requests.clear()
        clock.now += 599
        poll(workspace, clock, everything=True)
        assert server.requests == []

        clock.now += 2
        assert poll(workspace, clock)["requests"] >= 2


def test_permanent_moves_are_kept_and_gone_feeds_dropped(workspace, clock):
    def moved(status):
        return Blog([], answer=Response(status=status, headers={"Location": "/new"}))

    blogs = {"301": moved(301), "302": moved(302), "410": Blog([], answer=Response(status=410))}
    with Blogs({**blogs, "new": Blog([clock.now - 1])}, clock) as server:
        server.watched_in(workspace, blogs)
        poll(workspace, clock)
        poll(workspace, clock, everything=True)

    assert [len(server.asked(name)) for name in blogs] == [1, 2, 1]
    assert stored(workspace) == {"301": [0], "302": [0]}
    assert column(workspace, "SELECT state FROM feeds ORDER BY key") == ["active", "active", "gone"]


def test_a_failing_feed_backs_off_and_recovers(workspace, clock):
    blog = Blog([clock.now - 1], answer=Response("<html>Down for maintenance</html>"))
    with Blogs({"blog": blog}, clock) as server:
        server.watched_in(workspace)
        follow(workspace, clock, clock.now + 3 * DAY)
        tries = column(workspace, "SELECT polled_at FROM poll_log ORDER BY key")
        assert "not an RSS" in schedule_of(workspace, "blog").error
        blog.answer = None
        follow(workspace, clock, clock.now + DAY)

    waits = [later - earlier for earlier, later in pairwise(tries)]
    assert waits == pytest.approx([min(10 * MINUTE * 2**n, DAY) for n in range(9)], rel=0.1)
    assert (schedule_of(workspace, "blog").failures, stored(workspace)) == (0, {"blog": [0]})


def test_a_redirect_to_a_private_host_that_nobody_named_is_refused(workspace, clock):
    with Blogs({"inner": Blog([clock.now - 1])}, clock, "127.0.0.2") as inner:
        away = Response(status=301, headers={"Location": inner.address("inner")})
        with Blogs({"outer": Blog([], answer=away)}, clock) as outer:
            outer.watched_in(workspace)
            poll(workspace, clock)

    assert inner.requests == []
    assert "--allow-private 127.0.0.2" in schedule_of(workspace, "outer").error


def test_an_interval_or_a_weight_that_the_user_set_is_followed(workspace, clock):
    times, start = list(range(clock.now - 20 * DAY, clock.now, 7 * HOUR)), clock.now
    with Blogs({name: Blog(times) for name in ("fixed", "heavy", "plain")}, clock) as server:
        server.watched_in(workspace)
        set_schedule(workspace, server.address("fixed"), fixed_seconds=5 * HOUR)
        set_schedule(workspace, server.address("heavy"), weight=16)
        follow(workspace, clock, start + DAY)

    polls = poll_times(workspace)
    assert polls["fixed"] == list(range(start, start + DAY, 5 * HOUR))
    assert len(polls["heavy"]) > 2 * len(polls["plain"])
