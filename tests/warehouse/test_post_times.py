"""The study, the live policy and the stories go by the same time for a post."""

import pytest

from nextpoll.posts import Post
from nextpoll.scheduling.memory import activity_times
from nextpoll.settings import StorySettings
from nextpoll.times import DAY, HOUR
from tests.support.stories import START, stored_trees
from warehouse.datasets import add_feed
from warehouse.posts import store_posts
from warehouse.stories.updating import update_stories
from warehouse.study.snapshots import read_snapshot

YEAR_ONE = -62_135_596_800


@pytest.mark.postgres
def test_a_date_that_cannot_be_true_gives_way_to_the_first_sight(workspace):
    dates = [0, START - HOUR, START, None, YEAR_ONE, -1, START + HOUR, START + 2 * DAY]
    expected = [0, START - HOUR, *[START] * 6]
    with workspace.database.write() as connection:
        key = add_feed(connection, "default", "feed", platform="web", source="feed", now=START)
        posts = [Post(str(number), date) for number, date in enumerate(dates)]
        store_posts(connection, "default", {key: posts}, START)
    update_stories(workspace.database, "default", StorySettings())

    with workspace.database.read() as connection:
        assert read_snapshot(connection, "default")["time"].to_list() == expected
    assert sorted(row[-2] for row in stored_trees(workspace)) == expected
    live = activity_times([(date, START) for date in dates], first_look=None)
    assert live.tolist() == [min(time, START - 1) for time in expected]


def test_the_first_look_at_a_feed_dates_no_post():
    posts = [(YEAR_ONE, START), (None, START), (START - HOUR, START), (YEAR_ONE, START + DAY)]

    assert activity_times(posts, first_look=START).tolist() == [START - HOUR, START + DAY - 1]
