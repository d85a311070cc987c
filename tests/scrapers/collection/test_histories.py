"""Each adapter against its platform's double, through the real queue, ledger and fetch stack."""

import pytest

from scrapers.collection.raw import reparse
from tests.support.collection import collect, column, rows, served_ids, stored_ids
from tests.support.http import Response, Server
from tests.support.platforms import DOUBLES, Entry, Reply, account
from warehouse.datasets import add_feed, dataset_revision
from warehouse.hosts import allow_hosts

each_platform = pytest.mark.parametrize("platform", DOUBLES)


def configure(workspace, text):
    (workspace.home / "nextpoll.toml").write_text(text)


def execute(workspace, statement):
    with workspace.database.write() as connection:
        connection.exec_driver_sql(statement)


def discussed():
    """Three levels of comments, more replies than YouTube embeds, and pages of reposts."""
    author = account(2, posts=2, about="Birds")
    deep = Reply(12, "Second level", [Reply(13, "Third level")])
    replies = [Reply(11, "First level", [deep, *map(Reply, range(20, 26))]), Reply(14)]
    author.publish(
        1_700_100_000, "Tom & <Jerry> 🐦", likes=5, replies=replies, reposters=[*range(30, 37)]
    )
    return author


@each_platform
def test_profile_posts_counts_and_two_levels_of_comments(workspace, serve, clock, platform):
    double = serve(platform, [discussed()], page_cap=3)

    collect(workspace, clock, interactions=1000)

    newest = double.post_ids(double.accounts[0])[0]
    assert stored_ids(workspace) == served_ids(double)
    assert rows(workspace, f"SELECT published_at, text FROM posts WHERE post_id = '{newest}'") == [
        (1_700_100_000, "Tom & <Jerry> 🐦")
    ]
    assert rows(workspace, "SELECT display_name, description, follower_count FROM profiles") == [
        ("User2", "Birds", 7)
    ]
    likes = column(workspace, "SELECT count FROM reaction_counts WHERE kind = 'likes'")
    assert sorted(likes) == [0, 1, 5]
    comments = rows(workspace, "SELECT text, parent_id, comment_id, author FROM comments")
    first = next(comment_id for text, _, comment_id, _ in comments if text == "First level")
    assert sorted((text, parent == first) for text, parent, *_ in comments) == [
        ("A reply", False),
        *[("A reply", True)] * 6,
        ("First level", False),
        ("Second level", True),
    ]
    assert all(author for *_, author in comments)
    assert len(rows(workspace, "SELECT * FROM reposts")) == (0 if platform == "youtube" else 7)


@each_platform
def test_faults_lose_and_double_nothing(workspace, serve, clock, platform):
    configure(workspace, "[fetching]\ntimeout_seconds = 1")
    double = serve(platform, [account(2, posts=23), account(3, posts=9)], page_cap=4)
    faults = ["5xx", None, "empty", "throttle", None, "hang", "empty", "empty", "garbage", "drop"]
    double.faults.extend([*faults, None, "throttle", "5xx", None, "empty"])
    started = clock()

    result = collect(workspace, clock)

    assert not double.faults and not result["failed"]
    assert stored_ids(workspace) == served_ids(double)
    assert clock() - started > 60  # And the double objects to any request before a reset.
    assert result["requests"] == len(double.requests)
    assert sum(column(workspace, "SELECT requests FROM quota_spending")) == len(double.requests)


@pytest.mark.parametrize(
    ("platform", "limits"),
    [
        ("mastodon", {"requests": (4, 300), "paging": (5, 900)}),
        ("bluesky", {"requests": (3, 300)}),
        ("x", {"timeline": (2, 900)}),
    ],
)
def test_headers_are_obeyed_before_any_429(workspace, serve, clock, platform, limits):
    double = serve(platform, [account(2, posts=45)], limits=limits, page_cap=5)

    collect(workspace, clock)

    assert stored_ids(workspace) == served_ids(double)
    assert {response.status for *_, response in double.exchanges} == {200}


def test_a_limit_is_remembered_by_the_next_run(workspace, serve, clock):
    double = serve("youtube", [account(2, posts=12)], page_cap=4)
    double.faults.extend([None, None, "throttle"])
    messages = []

    collect(workspace, clock, wait=False, messages=messages)
    collect(workspace, clock, wait=False)

    assert len(double.requests) == 3
    assert "no more requests until 2024-03-10T08:00:00Z" in messages[0]  # Midnight, Pacific time.
    clock.now += 86_400
    collect(workspace, clock, wait=False)
    assert stored_ids(workspace) == served_ids(double)


@each_platform
def test_closed_accounts_become_states_and_can_return(workspace, serve, clock, platform):
    states = ["active", "gone", "suspended", "protected"]
    accounts = [account(number, 2, state=state) for number, state in enumerate(states, 2)]
    double = serve(platform, [*accounts, account(9)])
    # A locked Mastodon account's public posts stay public. Facebook says only "does not exist".
    differs = {"mastodon": {"protected": "active"}, "facebook": {"suspended": "gone"}}

    result = collect(workspace, clock)

    expected = [differs.get(platform, {}).get(state, state) for state in [*states, "active"]]
    assert column(workspace, "SELECT state FROM feeds ORDER BY key") == expected
    assert not result["failed"]
    for each in accounts:
        each.state = "active"
    collect(workspace, clock)
    assert set(column(workspace, "SELECT state FROM feeds")) == {"active"}
    assert stored_ids(workspace) == served_ids(double)


@each_platform
def test_depth_then_only_what_is_new_then_everything(workspace, serve, clock, platform):
    author = account(2, posts=40)
    double = serve(platform, [author], page_cap=5)

    collect(workspace, clock, max_posts=27)
    assert stored_ids(workspace) == sorted(double.post_ids(author)[:27])

    for hour in range(7):
        author.publish(1_705_000_000 + hour)
    double.exchanges.clear()
    collect(workspace, clock, max_posts=27)
    assert stored_ids(workspace) == sorted(double.post_ids(author)[:34])
    pages = [route for route, *_ in double.exchanges[1:] if route != "videos"]
    assert len(pages) == (3 if platform == "facebook" else 2)

    collect(workspace, clock)
    assert stored_ids(workspace) == served_ids(double)


@pytest.mark.parametrize("platform", ["bluesky", "youtube", "x", "facebook"])
def test_a_cursor_that_went_stale_restarts_the_walk(workspace, serve, clock, platform):
    author = account(2, posts=12)
    double = serve(platform, [author], page_cap=5)
    collect(workspace, clock, max_requests=2)
    del author.posts[7]  # The post that the saved cursor names.

    result = collect(workspace, clock)

    assert set(stored_ids(workspace)) > set(served_ids(double)) and not result["failed"]


@pytest.mark.parametrize(
    ("platform", "settings"),
    [("mastodon", ""), ("bluesky", ""), ("x", ""), ("x", "[platforms.x]\nspelling = 'post'")],
)
def test_a_repost_has_its_own_id_and_time(workspace, serve, clock, platform, settings):
    configure(workspace, settings)
    original, author = Entry(1_000_001, 1_600_000_000, "Long " * 80 + "end"), account(2)
    repost = author.publish(1_700_000_500, repost_of=original)
    double = serve(platform, [author])

    collect(workspace, clock)

    assert rows(workspace, "SELECT post_id, published_at, repost_of, text FROM posts") == [
        (double.post_id(repost), 1_700_000_500, double.post_id(original), original.text)
    ]


def test_a_rescan_finds_backdated_posts_and_edits(workspace, serve, clock):
    author = account(2, posts=12)
    double = serve("bluesky", [author], page_cap=4)
    collect(workspace, clock)
    author.publish(1_500_000_000)
    author.posts[0].text = "Edited"

    collect(workspace, clock, rescan=True)

    assert stored_ids(workspace) == served_ids(double)
    assert "Edited" in column(workspace, "SELECT text FROM posts")


def test_spending_stays_under_the_cap_and_matches_the_bill(workspace, serve, clock):
    configure(workspace, "[platforms.x]\nmax_dollars = 1.75\ncap_period = 'day'")
    double = serve("x", [account(2, posts=150)], page_cap=20)
    messages = []

    first = collect(workspace, clock, messages=messages)
    collect(workspace, clock)

    assert 0 < double.dollars <= 1.75 and "max_dollars" in messages[0]
    assert first["microdollars"] == round(double.dollars * 1e6)
    for _ in range(2):
        clock.now += 86_400
        collect(workspace, clock)
    assert stored_ids(workspace) == served_ids(double)
    spent = column(workspace, "SELECT microdollars FROM quota_spending")
    assert sum(spent) == round(double.dollars * 1e6)


@pytest.mark.parametrize("secret", ["", "wrong-credential"])
@pytest.mark.parametrize("platform", ["mastodon", "youtube", "x", "facebook"])
def test_a_bad_credential_names_its_variable_and_stops_no_other_server(
    workspace, serve, clock, monkeypatch, platform, secret
):
    closed = serve(platform, [account(2, posts=1), account(3, posts=1)])
    if platform == "mastodon":
        closed.require_token()
    variable = next(iter(closed.environment))
    monkeypatch.setenv(variable, secret)
    open_to_all = serve("bluesky", [account(4, posts=2)])

    (mistake,) = collect(workspace, clock)["mistakes"]

    assert f"Set {variable}" in mistake and "wrong-credential" not in mistake
    assert len(closed.requests) <= 1
    assert stored_ids(workspace) == served_ids(open_to_all)


def test_a_broken_feed_fails_alone_and_is_tried_again_next_time(workspace, serve, clock):
    double = serve("bluesky", [account(2, posts=2), account(3, posts=2)])
    double.faults.extend(["5xx", None, None, *["5xx"] * 7])
    messages = []

    assert collect(workspace, clock, messages=messages)["failed"] == 1

    assert double.source(double.accounts[0]) in messages[-1] and "502" in messages[-1]
    assert len(stored_ids(workspace)) == 2
    collect(workspace, clock)
    assert stored_ids(workspace) == served_ids(double)


def test_a_paused_feed_is_left_alone(workspace, serve, clock):
    double = serve("bluesky", [account(2, posts=9)], page_cap=2)
    collect(workspace, clock, max_requests=2)
    execute(workspace, "UPDATE feeds SET state = 'paused'")

    collect(workspace, clock)

    assert len(double.requests) == 2


@pytest.mark.postgres
@pytest.mark.parametrize("platform", ["youtube", "x"])
def test_kept_responses_rebuild_what_was_stored(workspace, serve, clock, platform):
    double = serve(platform, [discussed(), account(3, posts=9)])
    double.faults.append("5xx")
    collect(workspace, clock, max_posts=4, interactions=1000)
    queries = (
        "SELECT post_id, published_at, text FROM posts",
        "SELECT comment_id, text FROM comments",
        "SELECT kind, count FROM reaction_counts",
    )
    before = [sorted(rows(workspace, query)) for query in queries]
    execute(workspace, "DELETE FROM posts WHERE text LIKE 'Tom%%'")
    execute(workspace, "UPDATE posts SET text = 'misread', published_at = 1")
    with workspace.database.read() as connection:
        revision, requests = dataset_revision(connection, "default"), len(double.requests)

    assert reparse(workspace, "default", print) == {"responses": requests - 1, "unreadable": 0}

    assert [sorted(rows(workspace, query)) for query in queries] == before
    assert len(double.requests) == requests
    with workspace.database.read() as connection:
        assert dataset_revision(connection, "default") > revision


def watch_url(workspace, url):
    with workspace.database.write() as connection:
        allow_hosts(connection, "default", ["127.0.0.1"])
        add_feed(connection, "default", url, platform="web", source=url, now=0)


def wordpress(days):
    items = "".join(
        f"<item><guid>{day}</guid><title>Day {day}</title>"
        f"<pubDate>{day} Jan 2024 10:00:00 GMT</pubDate></item>"
        for day in days
    )
    return Response(f"<rss><channel><generator>WordPress</generator>{items}</channel></rss>")


def test_a_web_feed_gives_its_newest_posts_and_one_that_ignores_paging_ends(workspace, clock):
    with Server(lambda request: wordpress([2, 9, 4, 7])) as server:
        watch_url(workspace, f"{server.url}/feed")
        collect(workspace, clock, max_posts=2)
        assert sorted(column(workspace, "SELECT title FROM posts")) == ["Day 7", "Day 9"]
        collect(workspace, clock)

    assert len(stored_ids(workspace)) == 4 and len(server.requests) == 3


def test_a_web_servers_long_pause_holds_for_all_its_feeds_across_runs(workspace, clock):
    with Server(lambda request: Response(status=429, headers={"Retry-After": 7200})) as server:
        watch_url(workspace, f"{server.url}/one")
        watch_url(workspace, f"{server.url}/two")
        collect(workspace, clock)
        collect(workspace, clock)

    assert len(server.requests) == 1


def test_a_server_that_never_answers_is_left_for_later(workspace, serve, clock):
    double = serve("bluesky", [account(number) for number in range(2, 40)])
    double.faults.extend(["drop"] * 100)
    messages = []

    collect(workspace, clock, messages=messages)

    assert len(double.requests) == 16 and "does not answer" in messages[-1]
