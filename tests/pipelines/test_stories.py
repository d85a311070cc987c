import csv
import io
import json
import signal
import subprocess
import sys

import dagster as dg
import pytest
from playwright.sync_api import expect

from nextpoll.settings import StorySettings
from nextpoll.stories.stream import StreamPost
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.jobs.stories import new_posts_for_stories
from tests.support.stories import START, import_posts, made_up_stream, stored_trees, write_posts
from warehouse.stories.updating import update_stories

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"

# The command, in small batches, with a kill -9 as soon as a function has returned for the nth time.
KILLED_COMMAND = """# May be forked.
import itertools, os, signal, sys
from pipelines.cli.main import main
from warehouse.search import index
from warehouse.stories import updating

module, name, nth = globals()[sys.argv[1]], sys.argv[2], int(sys.argv[3])
function, calls = getattr(module, name), itertools.count(1)

def fatal(*arguments):
    result = function(*arguments)
    if next(calls) == nth:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(module, name, fatal)
updating.update_stories.__kwdefaults__["batch_posts"] = 100
main(["stories"])
"""


def test_import_group_search_and_export(cli, tmp_path):
    posts = [
        StreamPost("a", START, "Elbe flood in Dresden \x1b[31m #hochwasser"),
        StreamPost("b", START + 60, "Stay safe", reply_to="a"),
        StreamPost("c", START + 120, "Dresden: the Elbe flood closes bridges"),
        StreamPost("d", START + 180, "Chess olympiad opens"),
    ]
    assert "has no posts" in cli("stories", status=1).err
    cli("import", write_posts(tmp_path / "posts.csv", posts))
    assert "Run 'nextpoll stories" in cli("search", "flood", status=1).err
    assert (
        "will not do for --mode. It should be 'partial'"
        in cli("stories", "--mode", "half", status=1).err
    )

    assert cli("stories").out.startswith("4 posts in 2 stories (adaptive, partial); 4 grouped now.")

    rows = csv.DictReader(io.StringIO(cli("export", "stories").out))
    assert [(row["post_id"], row["story_id"], row["parent_id"], row["edge"]) for row in rows] == [
        ("a", "1", "", ""),
        ("b", "1", "a", "observed"),
        ("c", "1", "a", "inferred"),
        ("d", "4", "", ""),
    ]
    shown = cli("search", "flood", "-chess", "--trees").out
    assert shown.startswith("Story 1: 3 posts")
    assert "b [observed: reply] Stay safe" in shown
    assert "\x1b" not in shown
    record = json.loads(cli("search", "--hashtag", "hochwasser", "--json", "--trees").out)
    assert [post["parent_id"] for post in record["tree"]] == [None, "a", "a"]
    assert cli("search", "zebra").err == "No story matches.\n"
    assert "no option '--limt'" in cli("search", "flood", "--limt", "3", status=1).err


def test_kills_within_and_between_batches_leave_the_trees_of_one_pass(cli, workspace):
    posts, _ = made_up_stream(700)
    import_posts(workspace, posts, "whole")
    update_stories(workspace.database, "whole", StorySettings())

    for end, stored, moment in [
        (300, 100, "updating store_trees 2"),  # Within a transaction.
        (500, 300, "updating _next_batch 3"),
        (700, 700, "index take_step 1"),
    ]:
        import_posts(workspace, posts[:end])
        killed = subprocess.run([sys.executable, "-c", KILLED_COMMAND, *moment.split()])
        assert (killed.returncode, len(stored_trees(workspace))) == (-signal.SIGKILL, stored)
    cli("stories")

    assert stored_trees(workspace) == stored_trees(workspace, "whole")
    assert cli("search", "flood").out == cli("search", "flood", "--name", "whole").out != ""


def test_the_sensor_asks_for_a_run_when_a_grouped_dataset_gets_posts(workspace):
    def requested():
        given = {"repository_def": defs.get_repository_def(), "resources": {"workspace": workspace}}
        with (
            open_instance(workspace) as instance,
            dg.build_sensor_context(instance_ref=instance.get_ref(), **given) as context,
        ):
            return [
                run.partition_key
                for run in new_posts_for_stories.evaluate_tick(context).run_requests
            ]

    posts, _ = made_up_stream(20)
    for dataset in ("never-grouped", "default"):
        import_posts(workspace, posts[:10], dataset)
    update_stories(workspace.database, "default", StorySettings())
    assert requested() == []

    import_posts(workspace, posts)
    assert requested() == ["default"]


@pytest.mark.browser
def test_search_and_open_a_tree_of_ten_thousand_posts(workspace, web, page):
    page.goto(f"{web}/stories")
    expect(page.get_by_text("No dataset has stories yet")).to_be_visible()
    posts = [StreamPost("0", START, f"Elbe flood in Dresden {MARKUP}", "javascript:alert(1)")]
    # 5,000 replies to the first post, and a chain of 4,999 under the last of them.
    posts += [
        StreamPost(str(n), START + n, f"Reply {n} <b>", reply_to=str(n - 1 if n > 5000 else 0))
        for n in range(1, 10_000)
    ]
    import_posts(workspace, [*posts, StreamPost("other", START + 10_000, "Chess olympiad opens")])
    update_stories(workspace.database, "default", StorySettings())

    def search(text):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            page.get_by_role("button", name="Search").click()

    page.goto(f"{web}/stories")
    expect(page.get_by_role("list", name="Growing")).to_contain_text("10,000 posts in the last day")
    search("(*) ~")
    expect(page.get_by_role("alert")).to_contain_text("nothing to look for")
    search('text:[dresden AND "elbe')
    results = page.get_by_role("list", name="Results").get_by_role("listitem")
    expect(results).to_have_count(1)
    expect(results).to_contain_text(MARKUP)

    results.get_by_role("heading").get_by_role("link").click()
    shown = page.locator(".tree article")
    expect(shown).to_have_count(26)
    expect(shown.first).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name="Posts per 5m")).to_be_visible()
    page.get_by_text("4,999 posts below").click()
    expect(page.get_by_text("Reply 5001 <b>")).to_be_visible()
    page.get_by_role("link", name="Show more (4,975 left)").click()
    expect(shown).to_have_count(52)
    page.get_by_text("9,999 posts below").click()
    expect(shown.nth(1)).to_be_hidden()
    assert page.locator("main img, main script, main b, a[href^='javascript']").count() == 0
    assert page.title() == "Story 1 · nextpoll"
    for missing in ("nowhere", "default/99999999999999999999", "default/1?post=10001"):
        assert page.request.get(f"{web}/stories/{missing}").status == 404
