import csv
import io
import zlib

import pytest

from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.raw import reparse
from scrapers.platforms.registry import Adapters
from tests.support.collection import collect, column, rows, stored_ids, watch, work
from tests.support.platforms import Reply, account
from tests.support.polling import poll
from warehouse.feeds.removal import apply_retention

DAY = 86_400


@pytest.fixture
def double(workspace, serve, clock):
    """Two accounts, found by a search and collected with their interactions."""
    accounts = [account(2, posts=1, about="birds"), account(3, posts=1, about="maps")]
    for each in accounts:
        each.publish(1_700_009_000, replies=[Reply(each.number + 10)], reposters=[30])
    double = serve("bluesky", accounts)
    adapter = Adapters(workspace).api("bluesky", double.url)
    with workspace.database.write() as connection:
        walks = searches_left(connection, "default", adapter, ["birds", "maps"], None, False)
        queue_searches(connection, search_lane("default", adapter), walks)
    work(workspace, clock, SEARCH)
    collect(workspace, clock, interactions=10)
    return double


def count(workspace, *tables):
    return [column(workspace, f"SELECT count(*) FROM {table}")[0] for table in tables]


@pytest.mark.postgres
def test_a_deleted_feed_leaves_no_trace(cli, workspace, double):
    cli("delete", "@user2.test", "nobody", status=1)
    assert count(workspace, "feeds") == [2]

    assert "Deleted 2 posts" in cli("delete", "@user2.test").out

    tables = ("feeds", "profiles", "search_hits", "comments", "reposts", "posts")
    assert count(workspace, *tables) == [1, 1, 1, 1, 1, 2]
    bodies = [*map(zlib.decompress, column(workspace, "SELECT body FROM raw_responses"))]
    left = repr([bodies, rows(workspace, "SELECT * FROM tasks")])
    deleted, kept = map(double.source, double.accounts)
    assert deleted not in left and kept in left


def test_another_dataset_keeps_its_copy_and_single_posts_stay_deleted(cli, workspace, double):
    watch(workspace, double, dataset="other")
    post_id = double.post_ids(double.accounts[1])[0]

    cli("delete", "user2.test")
    cli("delete", "user3.test", "--post", post_id)
    reparse(workspace, "default", print)

    assert count(workspace, "feeds", "profiles") == [3, 2]
    assert stored_ids(workspace) == double.post_ids(double.accounts[1])[1:]


def test_no_way_of_fetching_brings_a_deleted_post_back(cli, workspace, double, clock):
    gone = double.post_ids(double.accounts[1])[-1]
    cli("delete", "user3.test", "--post", gone)
    kept, asked = stored_ids(workspace), len(double.requests)

    poll(workspace, clock, everything=True)
    assert len(double.requests) > asked
    collect(workspace, clock, rescan=True)
    assert reparse(workspace, "default", print)["responses"]

    assert stored_ids(workspace) == kept and gone not in kept


def test_a_newer_response_does_not_restore_expired_text(cli, workspace, double, clock):
    cli("expire", "--days", 90)
    collect(workspace, clock, interactions=10, rescan=True)

    assert reparse(workspace, "default", print)["responses"]

    assert column(workspace, "SELECT text FROM posts UNION SELECT text FROM comments") == [None]


@pytest.mark.postgres
def test_retention_blanks_old_text_and_keeps_times_and_counts(workspace, double, clock):
    settings = "[retention]\nraw_days = 40\ntext_days = { bluesky = 30, youtube = 1 }"
    (workspace.home / "nextpoll.toml").write_text(settings)
    kept = rows(workspace, "SELECT post_id, published_at FROM posts ORDER BY key")

    assert not apply_retention(workspace, clock() + 29 * DAY, copies=[]).total()
    expired = apply_retention(workspace, clock() + 31 * DAY, copies=[])

    assert expired == {"posts": 4, "comments": 2, "responses": len(double.requests)}
    assert column(workspace, "SELECT text FROM posts UNION SELECT text FROM comments") == [None]
    assert rows(workspace, "SELECT post_id, published_at FROM posts ORDER BY key") == kept


def test_expire_by_the_default_retention_then_by_age(cli, workspace, double):
    assert "Blanked 0 posts" in cli("expire").out
    assert count(workspace, "raw_responses") == [0]
    assert "Blanked 4 posts and 2 comments" in cli("expire", "--days", 90).out


def test_expired_text_does_not_come_back_with_the_next_collection(cli, workspace, double, clock):
    cli("expire", "--days", 90)
    double.accounts[0].publish(1_700_010_000, "Fresh")

    collect(workspace, clock, interactions=10)

    texts = "SELECT text FROM posts UNION SELECT text FROM comments"
    assert set(column(workspace, texts)) == {None, "Fresh"}


def test_pseudonymised_exports_name_nobody_and_still_join(cli, double):
    names = ("posts", "profiles", "search_hits", "comments", "reposts", "reactions")
    texts = {name: cli("export", name, "--pseudonymise").out for name in names}

    def values(table, name):
        return {row[name] for row in csv.DictReader(io.StringIO(texts[table]))}

    for text in texts.values():
        assert not any(word in text.lower() for word in ("did:plc", "user", "guest", "fan"))
    assert (
        values("posts", "author") == values("profiles", "handle") == values("search_hits", "handle")
    )
    assert values("posts", "feed_id") == values("profiles", "feed_id")
    assert (
        values("comments", "post_id") == values("reposts", "post_id") < values("posts", "post_id")
    )
    assert values("reactions", "post_id") == values("posts", "post_id")
