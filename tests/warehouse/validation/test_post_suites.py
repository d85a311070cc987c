import dagster as dg
import polars as pl
import pytest

from nextpoll.errors import NextpollError
from nextpoll.times import DAY, HOUR
from pipelines.instance import open_instance
from pipelines.launch import launch
from warehouse.derived import read_derived
from warehouse.study.snapshots import in_snapshot_order
from warehouse.validation.post_suites import validate_snapshot

START = 1_704_067_200  # Monday, 1 January 2024.
NOW = START + 100 * DAY
SCHEMA = {"feed_id": str, "post_id": str, "published_at": int, "first_seen_at": int, "text": str}
HOURLY = [("a", str(n), START + 7 + n * HOUR, None, f"Post {n}") for n in range(28 * 24)]


def snapshot(rows):
    return in_snapshot_order(pl.DataFrame(rows, SCHEMA, orient="row"), NOW)


def faults(posts):
    return {f.rule.name: f for f in validate_snapshot(posts) if not f.passed}


def feed(times, seen=lambda time: None):
    return [("b", str(n), time, seen(time), None) for n, time in enumerate(times)]


@pytest.mark.parametrize(
    "rows",
    [HOURLY, HOURLY[:1], [row for row in HOURLY if (row[2] - START) // DAY % 7 < 5]],
    ids=["hourly", "one post", "weekdays only"],
)
def test_sound_posts_raise_no_finding(rows):
    assert faults(snapshot(rows)) == {}


@pytest.mark.parametrize(
    ("rule", "added", "count", "example"),
    [
        ("no_future_dates", feed([NOW + DAY]), 1, "b 0 2024-04-11T00:00:00Z"),
        ("no_placeholder_dates", feed([0]), 1, "b 0 1970-01-01T00:00:00Z"),
        ("no_undated_posts", feed([None]), 1, "b 0"),
        ("no_duplicates", [("a", "copy", START + 7, None, "Post 0")], 1, "a copy"),
        ("no_duplicates", [*feed([START]), ("b", f"t{START}", START, None, None)], 1, "b t1704"),
        ("no_fetch_time_stamps", feed([START + 5 + n // 5 * HOUR for n in range(30)]), 1, "b"),
        ("no_fetch_time_stamps", feed(range(START, START + DAY, 999), lambda t: t + 1), 1, "b"),
        ("no_dates_without_times", feed(range(START, START + 25 * DAY, DAY)), 1, "b"),
        ("no_silent_days", feed(range(START + 30 * DAY, START + 37 * DAY, HOUR)), 2, "2024-01-29"),
    ],
)
def test_what_skews_a_study_is_a_warning_with_an_example(rule, added, count, example):
    found = faults(snapshot(HOURLY + added))

    assert list(found) == [rule]
    assert not found[rule].rule.blocking
    assert found[rule].count == count
    assert found[rule].first_examples.startswith(example)


def test_a_damaged_snapshot_is_blocked():
    posts = snapshot(HOURLY)
    damaged = pl.concat([posts, posts.head(1), posts.tail(1).with_columns(time=None)])

    blocking = {name for name, finding in faults(damaged).items() if finding.rule.blocking}

    assert blocking == {"posts_have_times", "posts_are_unique", "posts_are_in_order"}


def test_a_failed_blocking_check_stops_the_study_and_is_recorded(workspace, cli, tmp_path):
    rows = "".join(f"a,2999-01-01T00:{minute:02}:00Z\n" for minute in range(60))
    (tmp_path / "posts.csv").write_text(f"feed,time\n{rows}")
    cli("import", tmp_path / "posts.csv")

    with pytest.raises(NextpollError, match="60 of 60 posts are dated in the future"):
        launch(workspace, "prepare_study", "default")

    saved = read_derived(workspace.artifacts, "validation", "default").table
    assert saved.filter("blocking", ~pl.col("passed"))["check"].to_list() == ["most_dates_are_past"]
    assert read_derived(workspace.artifacts, "feed_split", "default") is None
    key = dg.AssetCheckKey(dg.AssetKey("posts"), "most_dates_are_past")
    with open_instance(workspace) as instance:
        evaluation = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert not evaluation.passed
    assert "2999" in evaluation.metadata["examples"].value
