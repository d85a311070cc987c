"""Posts are found without stories, in the index that stories share."""

import json
import random

import pytest

from nextpoll.posts import Post
from nextpoll.settings import StorySettings
from nextpoll.stories.queries import parse_query
from nextpoll.times import DAY, HOUR
from tests.support.monitor import address, arrive
from warehouse.feeds.removal import delete_feeds, expire_text
from warehouse.monitor.posts import records
from warehouse.search import index
from warehouse.search.found import Found
from warehouse.search.index import Patience, advance_index, open_index
from warehouse.stories.search import search
from warehouse.stories.updating import update_stories

START = 1_700_006_400  # 2023-11-15, at midnight.


def found(workspace, text="", patience=Patience.WHOLE):
    opened = open_index(workspace, "default", patience)
    with workspace.database.read() as connection:
        return Found.by(opened, connection, "default", parse_query(text, may_be_empty=True))


def listed(workspace, text="", field="post_id"):
    hits = found(workspace, text).newest(1000)
    with workspace.database.read() as connection:
        return [record[field] for record in records(connection, "default", hits)]


@pytest.mark.postgres
def test_posts_are_listed_and_counted_without_stories(cli, workspace):
    river = Post("a", START, "Elbe floods Dresden \x1b[31m"), Post("b", START + HOUR, "Chess")
    arrive(workspace, "river", *river, now=START + DAY, tags=["local"])
    arrive(workspace, "wire", Post("c", START + DAY, text="The flood #elbe"), now=START + DAY)
    arrive(workspace, "wire", "A flood elsewhere", dataset="other")

    def lines(*arguments):
        return [
            [*json.loads(n).values()] for n in cli("search", *arguments, "--json").out.splitlines()
        ]

    assert [line[2] for line in lines("flood", "--posts")] == ["c", "a"]
    assert [line[2] for line in lines("flood -dresden", "--posts")] == ["c"]
    assert [line[2] for line in lines("--posts", "--tag", "local")] == ["b", "a"]
    assert lines("flood", "--count-by", "day") == [["2023-11-15", 1], ["2023-11-16", 1]]
    assert lines("--count-by", "hour")[1] == ["2023-11-15T01:00:00Z", 1]
    assert lines("--count-by", "feed") == [[address("river"), 2], [address("wire"), 1]]
    assert lines("flood", "--count-by", "tag") == [["local", 1]]
    assert "\x1b" not in cli("search", "dresden", "--posts").out != ""
    assert "no dataset nope" in cli("search", "x", "--posts", "--name", "nope", status=1).err


@pytest.mark.postgres
def test_one_index_follows_grouping_expiry_and_deletion(workspace):
    arrive(workspace, "a", "Elbe flood in Dresden closes bridges", now=START)
    assert listed(workspace, "flood", "story_id") == [None]

    update_stories(workspace.database, "default", StorySettings())
    arrive(workspace, "b", "Rhine flood", now=START + DAY)
    assert listed(workspace, "flood", "story_id") == [None, 1]
    assert len(search(workspace, "default", parse_query("flood"), 10).results) == 1
    assert len(list((workspace.home / "story-index/default").iterdir())) == 1

    expire_text(workspace, "default", START + 1, copies=[])
    assert listed(workspace, "flood") == ["Rhine flood"]
    delete_feeds(workspace, "default", [address("b")], copies=[])
    assert (found(workspace, "flood").count(), found(workspace).count()) == (0, 1)


def test_the_newest_posts_come_first_and_a_lost_step_repeats_none(workspace, monkeypatch):
    monkeypatch.setattr(index, "_SHORT_STEP", 4)
    monkeypatch.setattr(index, "_LONG_STEP", 4)
    arrive(workspace, "a", *(Post(str(n), START + n, f"word{n}") for n in range(14)))
    advance_index(workspace, "default")
    [progress] = workspace.home.glob("story-index/default/*/progress.json")
    before = progress.read_bytes()
    arrive(workspace, "a", "fresh")
    advance_index(workspace, "default")
    progress.write_bytes(before)  # As after a kill between the commit and its record.

    assert found(workspace, "fresh OR word13 OR word0", Patience.BRIEF).count() == 2
    assert listed(workspace) == ["fresh", *map(str, range(13, -1, -1))]


def test_pages_show_each_wording_once_with_its_copies(workspace):
    rng = random.Random(0)
    wordings = [f"wording {int(rng.paretovariate(0.6))}" for _ in range(400)]
    posts = [Post(str(n), START + n // 7 * 6 * HOUR, text=text) for n, text in enumerate(wordings)]
    key = arrive(workspace, "a", *posts)
    everything, shown, before = found(workspace), [], None
    while before or not shown:
        hits, before = everything.page(3, before, everything.histogram(DAY), folds=True)
        shown += [(wordings[hit.key - key], hit.copies + 1) for hit in hits]

    assert shown == [(text, wordings.count(text)) for text in dict.fromkeys(wordings[::-1])]
