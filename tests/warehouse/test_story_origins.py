"""A story begins with its earliest post that is about it, and follows its posts' newest text."""

import json
import time

import pytest

from nextpoll.posts import Post
from nextpoll.stories.stream import StreamPost
from nextpoll.times import DAY, iso
from tests.support.http import Server
from tests.support.newsroom import Paper
from tests.support.platforms import Clock
from tests.support.polling import poll
from tests.support.stories import (
    START,
    assert_whole_trees,
    import_posts,
    made_up_stream,
    stored_trees,
    update,
)
from warehouse.datasets import add_feed
from warehouse.feeds.removal import expire_text
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.posts import store_posts


def found(cli, *query):
    return list(map(json.loads, cli("search", *query, "--json").out.splitlines()))


@pytest.mark.postgres
@pytest.mark.parametrize("size", [40, 600])  # A large story is judged by a sample.
def test_a_stray_is_neither_the_root_nor_the_start(workspace, cli, size):
    posts, events = made_up_stream(size, replies=0)
    first = posts[events.index("flood")]
    stray = StreamPost("stray", START - DAY, "Dresden air freshener", "https://example.org/a")
    linked = first._replace(url=stray.url)
    import_posts(workspace, [stray, *(linked if post is first else post for post in posts)])
    update(workspace)

    rows = {row[0]: row for row in stored_trees(workspace)}
    assert rows["stray"][1:3] == (rows[first.post_id][1], first.post_id)
    assert rows[first.post_id][-1]
    assert_whole_trees(workspace)
    [story] = found(cli, "freshener", "--trees")
    assert story["first_at"] == iso(first.at)
    shown = {post["post_id"]: post["parent_id"] for post in story["tree"]}
    assert shown == {post_id: rows[post_id][2] for post_id in shown}


@pytest.mark.postgres
def test_search_follows_edits_and_articles_and_takes_tags(workspace, cli):
    with Server(lambda request: paper.respond(request)) as site:
        paper, clock = Paper(site.url).publish(2), Clock(time.time())
        with workspace.database.write() as connection:
            allow_hosts(connection, "default", ["127.0.0.1"])
            watch_urls(connection, "default", {f"{site.url}/feed": None}, 0)
        import_posts(workspace, [StreamPost("other", START, "Teaser for a film")])
        poll(workspace, clock, everything=True)
        update(workspace)
        assert [story["matches"] for story in found(cli, "teaser")] == [2, 1]

        paper.stories[0].teaser = "Five died."
        clock.now += 60
        poll(workspace, clock, everything=True)
        cli("override", f"{site.url}/feed", "--tag", "papers", "--full-text")
        assert [story["matches"] for story in found(cli, "teaser")] == [1, 1]
        assert "Five died." in cli("search", "died", "--feed", "The Paper").out

        paper.publish(1)
        cli("poll", "--once", "--all", "--delay", 0)
        update(workspace)

    assert "was dredged" in cli("search", "dredged").out
    assert [story["posts"] for story in found(cli, "teaser", "--tag", "papers")] == [3]
    assert "papers" in cli("search", "teaser", "--tag", "none", status=1).err


@pytest.mark.postgres
def test_expiry_keeps_the_origin_renews_the_headline_and_leaves_nothing_to_group(workspace, cli):
    texts = ["Elbe flood in Dresden", "Elbe flood in Dresden worsens, says the fire brigade"]
    for number, text in enumerate(texts):
        at = START + number * DAY
        with workspace.database.write() as connection:
            key = add_feed(connection, "default", "a", platform="web", source="a", now=START)
            store_posts(connection, "default", {key: [Post(str(number), at, text)]}, at)
    update(workspace)
    assert found(cli, "elbe")[0]["headline"] == texts[0]

    expire_text(workspace, "default", START + 1, copies=[])
    assert cli("search", "elbe").err == ""
    update(workspace)

    [story] = found(cli, "elbe")
    assert (story["headline"], story["first_at"]) == (texts[1], iso(START))
