import pytest

from nextpoll.posts import Post
from warehouse.datasets import add_feed, dataset_revision
from warehouse.posts import posts_after, store_posts

pytestmark = pytest.mark.postgres


def store(workspace, posts, now, dataset="news"):
    with workspace.database.write() as connection:
        key = add_feed(connection, dataset, "desk", platform="web", source="x", now=now)
        new = store_posts(connection, dataset, {key: posts}, now)
        return new, dataset_revision(connection, dataset)


def test_a_post_is_stored_once_and_keeps_the_time_it_was_first_seen(workspace):
    first = Post("1", 10, text="a\0b", reactions={"like": 1})

    assert store(workspace, [first], now=20) == (1, 1)
    assert store(workspace, [first], now=30) == (0, 1)
    assert store(workspace, [first, Post("2", None)], now=40) == (1, 2)
    with workspace.database.read() as connection:
        stored = posts_after(connection, "news", 0, 10)
    assert stored.select("published_at", "first_seen_at", "text").rows() == [
        (10, 20, "ab"),
        (None, 40, None),
    ]


def test_the_cursor_yields_only_later_posts_of_the_dataset(workspace):
    store(workspace, [Post("1", 1), Post("2", 2)], now=5)
    store(workspace, [Post("3", 3)], now=5, dataset="other")

    with workspace.database.read() as connection:
        cursor = posts_after(connection, "news", 0, 1)["key"][-1]
        assert posts_after(connection, "news", cursor, 10)["post_id"].to_list() == ["2"]
