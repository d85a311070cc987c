"""What the platforms really answer: states that pass, late posts, and posts that are not public."""

import pytest

from nextpoll.times import DAY, HOUR, WEEK
from tests.scrapers.feeds.test_adding import add
from tests.support.collection import collect, column, rows, served_ids, sign_in, stored_ids, watch
from tests.support.http import Server
from tests.support.platforms import DOUBLES, account
from tests.support.platforms.base import answer
from tests.support.polling import follow, poll, schedule_of


@pytest.mark.parametrize("state", ["gone", "suspended"])
@pytest.mark.parametrize("platform", DOUBLES)
def test_no_account_is_dropped_for_good(workspace, clock, monkeypatch, cli, platform, state):
    person = account(1, posts=2)
    with DOUBLES[platform]([person], clock) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)
        poll(workspace, clock)
        person.state, clock.now = state, clock.now + HOUR
        poll(workspace, clock, everything=True)
        (meanwhile,), status = column(workspace, "SELECT state FROM feeds"), cli("status").out
        person.state = "active"
        person.publish(clock.now + 1)
        follow(workspace, clock, clock.now + HOUR)

    assert meanwhile in ("gone", "suspended")
    assert f"the account is {meanwhile}" in status
    assert stored_ids(workspace) == served_ids(double)
    assert column(workspace, "SELECT state FROM feeds") == ["active"]
    assert schedule_of(workspace, "").failures == 0


def test_an_account_that_stays_away_is_asked_once_a_week(workspace, clock):
    with DOUBLES["bluesky"]([account(1, state="gone")], clock) as double:
        watch(workspace, double)
        follow(workspace, clock, clock.now + 30 * DAY)

    times = column(workspace, "SELECT polled_at FROM poll_log WHERE outcome = 'polled'")
    waits = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]  # noqa: RUF007
    assert waits == [HOUR, 4 * HOUR, 16 * HOUR, 64 * HOUR, WEEK, WEEK, WEEK]


def test_a_post_that_federates_late_does_not_stop_the_paging(workspace, clock):
    person = account(1, posts=1)
    with DOUBLES["mastodon"]([person], clock) as double:
        watch(workspace, double)
        poll(workspace, clock)
        for second in range(59):
            person.publish(clock.now + second)
        person.publish(person.posts[0].at - DAY)
        clock.now += HOUR
        poll(workspace, clock, everything=True)

    assert len(stored_ids(workspace)) == 61
    assert rows(workspace, "SELECT * FROM gaps") == []


@pytest.mark.parametrize(
    ("platform", "public", "others"),
    [
        (
            "mastodon",
            {"visibility": "unlisted", "local_only": False},
            [
                *({"visibility": each} for each in ("private", "direct", "local", "list", None)),
                {"local_only": True},
                {"reblog": {"id": "7", "visibility": "private", "content": "Secret"}},
            ],
        ),
        (
            "facebook",
            {"privacy": {"value": "EVERYONE"}, "is_published": True},
            [{"privacy": {"value": "CUSTOM"}}, {"is_published": False}],
        ),
    ],
)
def test_only_public_posts_are_kept(workspace, clock, monkeypatch, platform, public, others):
    person = account(1)
    kept, *_ = (person.publish(clock.now - 9, extra=extra) for extra in (public, *others))
    with DOUBLES[platform]([person], clock) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)
        collect(workspace, clock)

    assert stored_ids(workspace) == [double.post_id(kept)]
    assert f"was left out ({len(others)} times)" in column(workspace, "SELECT notes FROM feeds")[0]


@pytest.mark.parametrize("posts", [0, 2])
def test_the_status_says_where_an_account_has_moved(workspace, clock, cli, posts):
    person = account(1, posts)
    person.moved_to = account(2)
    with DOUBLES["mastodon"]([person], clock) as double:
        watch(workspace, double)
        poll(workspace, clock)

    assert f"has moved to @user2@{double.host}" in cli("status").out


def test_a_page_that_is_too_much_for_facebook_is_halved(workspace, clock, monkeypatch):
    with DOUBLES["facebook"]([account(1, posts=70)], clock) as double:
        sign_in(monkeypatch, double)
        double.most_items = 30
        watch(workspace, double)
        collect(workspace, clock)

    sizes = [request.query["limit"] for request in double.requests if "posts" in request.path]
    assert sizes == ["100", "50", "25", "25", "25"]
    assert stored_ids(workspace) == served_ids(double)


def test_a_handle_on_another_domain_is_found_by_webfinger(workspace, clock):
    with DOUBLES["mastodon"]([account(1)], clock) as double:

        def respond(request):
            if request.query.get("resource") != f"acct:user1@{domain.url.removeprefix('http://')}":
                return answer({}, 404)
            return answer({"links": [{"rel": "self", "href": f"{double.url}/users/user1"}]})

        with Server(respond) as domain:
            result = add(workspace, f"{domain.url}/@user1")

    assert result["problems"] == []
    assert rows(workspace, "SELECT base_url, source FROM feeds") == [(double.url, "1")]
