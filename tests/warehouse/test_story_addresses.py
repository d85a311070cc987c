"""An address never opens an unrelated story."""

import contextlib
import importlib
import os
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoll.stories.stream import StreamPost
from tests.support.stories import (
    START,
    assert_whole_trees,
    import_posts,
    leads_to,
    made_up_stream,
    members,
    stored_trees,
    update,
)
from warehouse.feeds.removal import delete_feeds
from warehouse.stories import corrections
from warehouse.stories.addresses import NoSuchStoryError, StoryGoneError
from warehouse.workspace import Workspace

FLOOD = [StreamPost(f"f{n}", START + n, f"Elbe flood in Dresden, day {n}") for n in range(3)]
CHESS = [StreamPost(f"c{n}", START + 9 + n, f"Chess olympiad, round {n}") for n in range(2)]
OLDER = StreamPost("older", START - 100, "Markets fear cheap imported steel", feed_key=1)


class History:
    """Changes a dataset at random, and remembers the posts that each address last showed."""

    def __init__(self, workspace, seed):
        self.workspace, self.random, self.shown = workspace, random.Random(seed), {}
        self.waiting = made_up_stream(90, seed, replies=0.25)[0]
        self.random.shuffle(self.waiting)

    def late_posts(self, **options):
        arrived, self.waiting = self.waiting[:15], self.waiting[15:]
        import_posts(self.workspace, arrived)
        update(self.workspace, **options)

    def late_posts_as_they_come(self):
        self.late_posts(settings={"regroup_limit": 0})

    def deletion(self):
        stored = sorted(row[0] for row in stored_trees(self.workspace))
        doomed = self.random.sample(stored, len(stored) // 3)
        delete_feeds(self.workspace, "default", ["feed0"], doomed or ["p0"], copies=[])
        update(self.workspace)

    def regrouping(self):
        choices = {"strictness": self.random.choice([0.5, 1, 2, 3, 9])}
        update(self.workspace, choices=choices, rebuild=True)

    def regrouping_that_is_cut_short(self):
        with contextlib.suppress(ZeroDivisionError):
            update(self.workspace, rebuild=True, batch_posts=5, say=lambda _: 1 / 0)
        for address in self.shown:
            with pytest.raises(NoSuchStoryError):
                leads_to(self.workspace, address)
        update(self.workspace)

    def merge(self):
        if len(found := sorted(members(self.workspace))) > 1:
            kept, other = self.random.sample(found, 2)
            corrections.merge(self.workspace.database, "default", kept, [other])

    def split(self):
        if rows := [row for row in stored_trees(self.workspace) if row[2]]:
            post_id, address, *_ = self.random.choice(rows)
            with self.workspace.database.read() as connection:
                key = corrections.find_post_key(connection, "default", int(address), post_id, None)
            corrections.split(self.workspace.database, "default", int(address), key)

    def check(self):
        assert_whole_trees(self.workspace)
        now = members(self.workspace)
        stored = set().union(*now.values())
        for address, posts in self.shown.items():
            surviving = posts & stored
            holders = [each for each in now if 2 * len(now[each] & surviving) > len(surviving)]
            try:
                reached = leads_to(self.workspace, address)
            except StoryGoneError:
                assert holders == []
            else:
                # Where a split gives equal halves, one of them keeps the address.
                assert [reached] == holders or 2 * len(now[reached] & posts) == len(surviving) > 0
        self.shown |= now


STEPS = [name for name in vars(History) if name[0] != "_" and name != "check"]


@settings(max_examples=int(os.environ.get("NEXTPOLL_TEST_STORY_HISTORIES", "8")))
@given(st.integers(0, 1000), st.lists(st.sampled_from(STEPS), min_size=4, max_size=4))
def test_an_old_address_leads_to_most_of_its_posts_or_says_that_it_is_gone(
    sqlite_template, tmp_path_factory, seed, steps
):
    home = tmp_path_factory.mktemp("home")
    shutil.copy(sqlite_template, home / "warehouse.sqlite")
    with contextlib.closing(Workspace(home)) as workspace:
        history = History(workspace, seed)
        for step in ("late_posts", "late_posts", *steps):
            getattr(history, step)()
            history.check()


@pytest.mark.postgres
def test_a_story_keeps_its_id_after_an_older_post_and_after_a_feed_is_deleted(workspace):
    import_posts(workspace, FLOOD + CHESS)
    update(workspace)
    before = members(workspace)
    assert before == {1: {"f0", "f1", "f2"}, 4: {"c0", "c1"}}

    import_posts(workspace, [OLDER])
    assert update(workspace) == 6
    [new] = members(workspace).keys() - before.keys()
    assert members(workspace) == {**before, new: {"older"}}

    delete_feeds(workspace, "default", ["feed1"], copies=[])
    with pytest.raises(NoSuchStoryError, match="will be back"):
        leads_to(workspace, 1)
    update(workspace)
    assert members(workspace) == before
    with pytest.raises(StoryGoneError, match=r"no story .* any more"):
        leads_to(workspace, new)


@pytest.mark.postgres
def test_a_scattered_story_names_its_parts_and_comes_back_with_its_posts(workspace):
    import_posts(workspace, FLOOD)
    update(workspace)

    update(workspace, choices={"method": "published", "published": {"threshold": 0.99}})
    with pytest.raises(StoryGoneError) as gone:
        leads_to(workspace, 1)
    assert [count for _, count in gone.value.parts] == [1, 1, 1]

    update(workspace, rebuild=True)
    assert members(workspace) == {1: {"f0", "f1", "f2"}}


@pytest.mark.postgres
def test_ids_come_back_to_their_own_posts_when_a_blend_of_stories_falls_apart(workspace):
    import_posts(workspace, FLOOD + CHESS)
    update(workspace)
    more = [StreamPost(f"m{n}", START + 20 + n, "Chess olympiad, last round") for n in range(3)]
    bridge = "Elbe river city closes its bridges, cellars and schools as the olympiad goes on"
    import_posts(workspace, [*more, StreamPost("both", START + 5, bridge)])

    update(workspace, choices={"strictness": 0.1})
    [blend] = members(workspace)
    assert leads_to(workspace, 1) == leads_to(workspace, 4) == blend

    update(workspace, rebuild=True)
    assert "f0" in members(workspace)[1]
    assert "c0" in members(workspace)[leads_to(workspace, 4)]


@pytest.mark.postgres
def test_the_id_of_a_story_that_had_merged_before_the_upgrade_still_leads_on(workspace):
    texts = ["Grindavik volcano erupts", "Iceland lava evacuation"]
    posts = [StreamPost(str(n), START + n, t) for n, t in enumerate([*texts, " ".join(texts)])]
    for end in (2, 3):
        import_posts(workspace, posts[:end])
        update(workspace)
    [kept] = members(workspace)
    with workspace.database.write() as connection:
        connection.exec_driver_sql("DELETE FROM story_former_members")
        migration = importlib.import_module("warehouse.migrations.versions.0018_lasting_stories")
        connection.exec_driver_sql(migration._MERGED_AWAY)

    import_posts(workspace, [OLDER])
    update(workspace)

    assert leads_to(workspace, 1) == leads_to(workspace, 2) == kept
