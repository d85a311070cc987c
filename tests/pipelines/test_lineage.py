import csv
import json
from itertools import pairwise

import dagster as dg

from pipelines.definitions import defs
from pipelines.instance import open_instance
from tests.support.lineage import HISTORY, NEWS, run_lineage
from warehouse.derived import read_derived
from warehouse.study.plans import read_plan

PATHS = [
    ["bfs", "discovered_feeds", "feed_histories"],
    ["category_tree", "search_keywords", "profile_hits", "feed_sample", "feed_histories", "posts"],
    ["posts", "feed_split", "replay", "optimum_labels", "classifiers", "strategy_comparison"],
    ["replay", "polling_plan", "report"],
    ["polled_posts", "posts"],
    ["polled_posts", "stories", "story_index"],
]


def test_from_a_crawl_and_a_search_to_searchable_stories(cli, workspace):
    def exported(table):
        return list(csv.DictReader(cli("export", table).out.splitlines()))

    run_lineage(cli)

    posts, feeds = exported("posts"), exported("feeds")
    assert len({(post["feed_id"], post["post_id"]) for post in posts}) == len(posts)
    assert len(posts) == 6 * HISTORY + 4
    assert {feed["platform"] for feed in feeds} == {"web", "mastodon", "bluesky"}
    plan = read_plan(workspace.artifacts, "default")
    assert {feed["feed_id"]: feed["policy"] for feed in feeds} == plan.assigned
    assert all(feed["next_poll_at"] for feed in feeds)

    story_of = {row["post_id"]: row["story_id"] for row in exported("stories")}
    [story] = {story_of[post["post_id"]] for post in posts if NEWS in post["text"]}
    [found] = cli("search", "harbour bridge", "--json").out.splitlines()
    assert json.loads(found)["story_id"] == story

    graph = defs.resolve_asset_graph()
    with open_instance(workspace) as instance:
        for parent, child in (pair for path in PATHS for pair in pairwise(map(dg.AssetKey, path))):
            assert parent in graph.get(child).parent_keys
            assert all(map(instance.get_latest_materialization_event, (parent, child)))
        checks = [key for key in graph.asset_check_keys if key.asset_key == dg.AssetKey("posts")]
        assert checks
        for key in checks:
            assert instance.get_latest_asset_check_evaluation_record(key).evaluation.passed
        assert all(run.is_success for run in instance.get_runs())

    cli("expire", "--days", 0)
    for held_the_text in ("posts", "feed_features"):
        assert not read_derived(workspace.artifacts, held_the_text, "default")
    assert cli("search", "harbour bridge").out == ""
