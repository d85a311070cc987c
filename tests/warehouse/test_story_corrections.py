"""What users correct stays, however the posts are grouped again."""

import json

import pytest

from nextpoll.stories.stream import StreamPost
from tests.support.stories import (
    START,
    assert_whole_trees,
    import_posts,
    leads_to,
    members,
    stored_trees,
    update,
)
from warehouse.feeds.removal import delete_feeds

pytestmark = pytest.mark.postgres

FLOOD = "Elbe flood in Dresden: "
POSTS = [
    StreamPost("f1", START, FLOOD + "bridges closed"),
    StreamPost("f2", START + 60, FLOOD + "power cut in the old town", feed_key=1),
    StreamPost("f3", START + 120, FLOOD + "sandbags run out", feed_key=2),
    StreamPost("aside", START + 130, "My cellar is dry", reply_to="f3"),
    StreamPost("answer", START + 140, "Lucky you", reply_to="aside"),
    StreamPost("c1", START + 180, "Chess olympiad opens in Budapest"),
    StreamPost("k1", START + 240, "Carlsen beats Caruana"),
]


@pytest.fixture(autouse=True)
def grouped(workspace):
    import_posts(workspace, POSTS)
    update(workspace)
    assert members(workspace) == {1: {"f1", "f2", "f3", "aside", "answer"}, 6: {"c1"}, 7: {"k1"}}


def summaries(cli):
    lines = cli("export", "story_summaries", "--format", "jsonl").out.splitlines()
    return {int(row["story_id"]): row for row in map(json.loads, lines)}


def test_all_four_corrections_survive_every_kind_of_regrouping(workspace, cli):
    cli("story", "rename", 1, "The  Elbe\nflood")
    cli("story", "origin", 1, "f2")
    cli("story", "split", 1, "aside")
    cli("story", "merge", 6, 7)
    corrected = members(workspace)
    [branch] = corrected.keys() - {1, 6}
    assert corrected == {1: {"f1", "f2", "f3"}, branch: {"aside", "answer"}, 6: {"c1", "k1"}}

    def late_post():
        import_posts(workspace, [StreamPost("old", START - 99, "Steel tubes", feed_key=3)])
        update(workspace)

    def deletion():
        delete_feeds(workspace, "default", ["feed3"], copies=[])
        update(workspace)

    for regroup in (
        late_post,
        deletion,
        lambda: update(workspace, choices={"strictness": 9}),
        lambda: update(workspace, choices={"method": "published"}),
        lambda: update(workspace, rebuild=True),
    ):
        regroup()
        assert_whole_trees(workspace)
        assert members(workspace).items() >= corrected.items()
        assert leads_to(workspace, 7) == 6
        flood = summaries(cli)[1]
        assert (flood["headline"], flood["origin_post_id"]) == ("The Elbe flood", "f2")
    assert json.loads(cli("search", "carlsen", "--json").out)["story_id"] == "6"


def test_new_posts_join_the_corrected_story_of_the_post_that_they_follow(workspace, cli):
    cli("story", "split", 1, "aside")
    cli("story", "merge", 6, 7)
    [branch] = members(workspace).keys() - {1, 6}
    later = [
        StreamPost("f4", START + 300, FLOOD + "bridges closed again"),
        StreamPost("more", START + 310, "Mine too", reply_to="answer"),
        StreamPost("k2", START + 320, "Carlsen beats Caruana again"),
    ]
    import_posts(workspace, later)

    for rebuild in (False, True):
        update(workspace, rebuild=rebuild)
        assert members(workspace) == {
            1: {"f1", "f2", "f3", "f4"},
            branch: {"aside", "answer", "more"},
            6: {"c1", "k1", "k2"},
        }


def test_a_branch_is_live_until_it_has_been_idle_longer_than_the_whole_pool(workspace, cli):
    def is_live(address):
        return json.loads(cli("story", "show", address, "--json").out)["live"]

    def group(*posts):
        import_posts(workspace, posts)
        update(workspace)
        story_of = {post: each for each, posts in members(workspace).items() for post in posts}
        return story_of, [is_live(story_of[post]) for post in ("f1", "f3")]

    update(workspace, choices={"pool_size": 3})
    cli("story", "split", 1, "f3")

    story_of, live = group(StreamPost("f4", START + 300, FLOOD + "sandbags run out again"))
    assert story_of["f4"] == story_of["f3"] != story_of["f1"] and live == [True, True]

    words = [
        "Volcano",
        "Election",
        "Marathon",
        "Strike",
        "Eclipse",
        "Harvest",
        "Opera",
        "Satellite",
    ]
    first, *others = (StreamPost(w, START + 9999 * n, w) for n, w in enumerate(words, 1))
    assert group(first)[1] == [True, True]  # A smaller story makes room.
    assert group(*others)[1] == [False, False]


def test_a_reset_lets_the_next_regrouping_undo_a_merge(workspace, cli):
    cli("story", "merge", 6, 7)
    assert [row[4] for row in stored_trees(workspace) if row[0] == "k1"] == ["corrected"]

    cli("story", "reset", 7)
    update(workspace, rebuild=True)

    assert {"c1"} in members(workspace).values()
    assert not any(row["corrected"] for row in summaries(cli).values())


def test_a_correction_that_cannot_be_made_says_why_and_changes_nothing(workspace, cli):
    before = stored_trees(workspace)
    for arguments, said in [
        (("merge", 1, 1), "all one story"),
        (("merge", 1, 99), "has no story 99"),
        (("split", 1, "f1"), "is the origin"),
        (("origin", 1, "c1"), "has no post 'c1'"),
        (("rename", 1, "x" * 201), "over 200 characters"),
    ]:
        assert said in cli("story", *arguments, status=1).err

    assert stored_trees(workspace) == before


def test_a_summary_says_who_had_it_first_and_who_followed(cli):
    flood = summaries(cli)[1]

    assert flood["headline"].startswith(FLOOD)
    assert (flood["size"], flood["duration_seconds"], flood["feeds"]) == (5, 140, 3)
    assert (flood["origin_feed_id"], flood["second_feed_id"]) == ("feed0", "feed1")
    assert [(each["feed_id"], each["delay_seconds"]) for each in flood["followers"]] == [
        ("feed1", 60),
        ("feed2", 120),
    ]
    assert "+2m  feed2, from post f3" in cli("story", "show", 1).out
