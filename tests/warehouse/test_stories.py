import contextlib
import random
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.posts import Post
from nextpoll.stories.queries import parse_query
from nextpoll.stories.stream import StreamPost
from nextpoll.times import DAY, iso
from tests.support.stories import START, import_posts, made_up_stream, stored_trees, update
from warehouse.datasets import add_feed
from warehouse.feeds.removal import delete_feeds, expire_text
from warehouse.posts import store_posts
from warehouse.search.folders import index_folder
from warehouse.stories.addresses import find_story
from warehouse.stories.groupings import require_grouping
from warehouse.stories.reading import largest_stories
from warehouse.stories.search import growing_stories, search

FLOOD = "Elbe flood in Dresden: "
NEWS = [
    StreamPost("old", START - 40 * DAY, "Chess olympiad opens in Budapest"),
    StreamPost(
        "f1", START, FLOOD + "bridges closed #ElbeFlut", "https://news.example/elbe?utm_id=1"
    ),
    StreamPost("f2", START + 60, FLOOD + "power cut in the old town", feed_key=1),
    StreamPost("f3", START + 120, FLOOD + "Überschwemmungen, says @Feuerwehr"),
    StreamPost("m", START + 180, "Markets fear a flood of cheap imported steel tubes"),
    StreamPost("q", START + DAY, "四川雅安发生七级地震"),
]


def found(workspace, text, **filters):
    """The id of the best matching post of each story found."""
    results = search(workspace, "default", parse_query(text, **filters)).results
    return [result.example.post_id for result in results]


def stories_of(workspace, dataset):
    with workspace.database.read() as connection:
        return largest_stories(connection, require_grouping(connection, dataset), 10_000)


@pytest.mark.postgres
@pytest.mark.parametrize("choices", [{"pool_size": 20}, {"mode": "full", "method": "published"}])
def test_batches_give_the_same_trees_as_one_pass(workspace, choices):
    posts, _ = made_up_stream(600, replies=0.3)
    import_posts(workspace, posts, "whole")
    update(workspace, "whole", choices=choices)

    for start, end in [(0, 1), (0, 290), (250, 600)]:  # They overlap, so some posts come twice.
        import_posts(workspace, posts[start:end])
        grouped_now = update(workspace, choices=choices, batch_posts=70)
        search(workspace, "default", parse_query("flood"))

    assert grouped_now == 310
    assert stored_trees(workspace) == stored_trees(workspace, "whole")
    assert stories_of(workspace, "default") == stories_of(workspace, "whole")
    ours, theirs = (
        [
            (each.story, each.matches)
            for each in search(workspace, name, parse_query("flood"), 99).results
        ]
        for name in ("default", "whole")
    )
    assert ours == theirs != []


def test_the_order_of_files_and_of_their_rows_does_not_matter(workspace):
    posts, _ = made_up_stream(300)
    import_posts(workspace, posts, "sorted")
    update(workspace, "sorted")

    random.Random(0).shuffle(posts)
    for part in (posts[:280], posts[280:]):
        import_posts(workspace, part)
        update(workspace)

    ours, theirs = stored_trees(workspace), stored_trees(workspace, "sorted")
    assert [(row[0], *row[2:]) for row in ours] == [(row[0], *row[2:]) for row in theirs]


def test_in_a_large_dataset_a_late_post_is_grouped_as_it_comes(workspace):
    import_posts(workspace, NEWS)
    update(workspace)
    import_posts(workspace, [StreamPost("late", START + 30, FLOOD + "bridges closed today")])

    assert update(workspace, settings={"regroup_limit": 5}) == 1
    assert stored_trees(workspace)[-1][:3] == ("late", "2", "f1")


@pytest.mark.postgres
def test_polled_posts_are_taken_as_they_come_and_a_repeat_is_listed_once(workspace):
    def poll(feed, now, *posts):
        with workspace.database.write() as connection:
            key = add_feed(connection, "default", feed, platform="web", source=feed, now=now)
            store_posts(connection, "default", {key: posts}, now)
        return update(workspace)

    first = Post("1", START, title="Elbe flood", text="Dresden closes bridges")
    assert poll("a", START + 600, Post("2", START + 500, text="Oh no", reply_to="1")) == 1
    assert poll("b", START + 700, first, Post("3", None, text="Undated"), Post("4", 2**40)) == 3
    assert poll("c", START + 800, first) == 1

    assert [(row[0], row[2], row[3], row[7] - START) for row in stored_trees(workspace)] == [
        ("2", "1", "observed", 500),
        ("1", None, None, 0),
        ("3", None, None, 700),
        ("4", None, None, 700),
    ]


@pytest.mark.postgres
def test_a_reply_waits_for_a_parent_whose_id_is_too_long_to_index(workspace):
    long, endless = (random.Random(size).randbytes(size).hex() for size in (1100, 5000))
    replies = [
        StreamPost("r1", START, "Oh no", reply_to=long),
        StreamPost("r2", START + 1, "Well done", reply_to=endless),
    ]
    import_posts(workspace, replies)
    assert update(workspace) == 2

    with workspace.database.write() as connection:
        key = add_feed(connection, "default", "a", platform="web", source="a", now=START)
        store_posts(connection, "default", {key: [Post(long, START + 2, "Elbe flood")]}, START + 3)
    update(workspace)

    reply, other, parent = stored_trees(workspace)
    assert (reply[2:4], other[2]) == ((parent[0], "observed"), None)


@pytest.mark.postgres
def test_two_runs_at_once_store_each_post_once(workspace):
    posts, _ = made_up_stream(300)
    for dataset in ("alone", "default"):
        import_posts(workspace, posts, dataset)
    update(workspace, "alone")

    def interrupt(_message):
        with contextlib.suppress(ZeroDivisionError):
            update(workspace, batch_posts=70, say=lambda _: 1 / 0)

    assert update(workspace, batch_posts=50, say=interrupt) == 150
    assert stored_trees(workspace) == stored_trees(workspace, "alone")


def test_choices_are_kept_until_a_rebuild_and_a_change_regroups(workspace):
    import_posts(workspace, NEWS)

    assert update(workspace, choices={"strictness": 9}) == 6
    assert (update(workspace), len(stories_of(workspace, "default"))) == (0, 6)
    assert (update(workspace, rebuild=True), len(stories_of(workspace, "default"))) == (6, 4)
    assert update(workspace, settings={"pool_size": 3}) == 6


def test_a_merged_storys_id_leads_to_the_story_that_took_it_in(workspace):
    texts = ["Grindavik volcano erupts", "Iceland lava evacuation"]
    posts = [
        StreamPost(str(n), START + n, text) for n, text in enumerate([*texts, " ".join(texts)])
    ]
    for end in (2, 3):
        import_posts(workspace, posts[:end])
        update(workspace)
        assert len(found(workspace, "volcano OR lava")) == 4 - end

    with workspace.database.read() as connection:
        grouping = require_grouping(connection, "default")
        assert [find_story(connection, grouping, each).size for each in (1, 2)] == [3, 3]


@pytest.fixture
def news(workspace):
    import_posts(workspace, NEWS)
    update(workspace, choices={"pool_size": 2})
    return workspace


@pytest.mark.postgres
def test_search(news):
    def stories(text, **filters):
        return [post_id[0] for post_id in found(news, text, **filters)]

    assert stories("floods") == ["f", "m"]
    assert found(news, '"power cut"') == found(news, "flood", feed="feed1") == ["f2"]
    assert stories("flood -dresden") == stories("flood", since=iso(START + 121)) == ["m"]
    assert found(news, "#elbeflut") == found(news, "", hashtag="ElbeFlut") == ["f1"]
    assert found(news, "http://www.news.example/elbe/") == found(news, "flut") == ["f1"]
    assert found(news, "ÜBERSCHWEMMUNG") == found(news, "@feuerwehr") == ["f3"]
    assert found(news, "雅安 地震") == ["q"]
    assert found(news, "安雅") == found(news, "flood", until=iso(START - 1)) == []
    assert found(news, "olymp*") == found(news, "chess zebra") == ["old"]
    assert not search(news, "default", parse_query("chess")).results[0].story.live
    with pytest.raises(NextpollError, match="'x' is not one feed"):
        found(news, "flood", feed="x")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([*'"-*#@:()[]^~\\/+\0\ud800地²_ ', " OR ", "NOT ", "flood", "a.b"]))
)
def test_any_query_gives_results_or_a_message(news, parts):
    with contextlib.suppress(NextpollError):
        assert set(found(news, "".join(parts))) <= {post.post_id for post in NEWS}


def test_growing_stories_are_those_of_the_streams_last_day(news):
    assert [
        (each.story.size, each.last_day, each.day_before)
        for each in growing_stories(news, "default")
    ] == [(3, 2, 1)]


def test_an_index_that_is_lost_or_was_cut_short_is_made_good(news):
    def matches():
        return [each.matches for each in search(news, "default", parse_query("flood")).results]

    assert matches() == [3, 1]
    for progress in ("[2, 2]", "[2, ", ""):
        next(index_folder(news, "default").glob("*/progress.json")).write_text(progress)
        assert matches() == [3, 1]
    for damaged in ("meta.json", "*.term"):
        next(index_folder(news, "default").glob(f"*/{damaged}")).write_text("{")
        assert matches() == [3, 1]
    shutil.rmtree(index_folder(news, "default"))
    assert matches() == [3, 1]


def test_deleted_posts_and_blanked_text_are_no_longer_found(news):
    assert found(news, "chess OR markets") == ["m", "old"]
    delete_feeds(news, "default", ["feed0"], ["old"], copies=[])
    update(news)
    assert found(news, "chess OR markets") == ["m"]

    trees = stored_trees(news)
    expire_text(news, "default", START + 10**9, copies=[])
    assert not index_folder(news, "default").exists()
    assert (update(news), found(news, "markets"), stored_trees(news)) == (0, [], trees)
