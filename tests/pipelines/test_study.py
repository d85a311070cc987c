"""The main job, through the command line and the real Dagster graph."""

import json

import dagster as dg
import polars as pl
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from assets.study.split import StudyConfig
from nextpoll.errors import NextpollError
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support.histories import generated_posts
from warehouse.derived import read_derived
from warehouse.study.plans import read_plan

TABLES = [
    *("feed_split", "fitted_policies", "parameter_sweeps", "optimum_labels", "feed_features"),
    *("classifiers", "strategy_comparison", "budget_curve", "polling_plan"),
]


def write(path, posts):
    posts.write_csv(path)
    return path


def with_a_post_in_2100(posts):
    return pl.concat([posts, posts.head(1).with_columns(published_at=pl.Series([4_102_444_800]))])


def stale_status(workspace, asset, partition):
    with open_instance(workspace) as instance:
        graph = defs.resolve_asset_graph()
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return resolver.get_status(dg.AssetKey(asset), partition)


def test_run_reports_reproducibly_and_new_posts_make_it_stale(cli, workspace, tmp_path, request):
    posts = generated_posts(40, text=True).with_columns(pl.col("feed_id") + "<img src=x>")
    printed = cli("run", write(tmp_path / "a.csv", posts), "--budget", 8).out.splitlines()
    cli("run", write(tmp_path / "b.csv", posts.reverse()), "--budget", 8, "--name", "again")

    report = workspace.home / "reports" / "default" / "index.html"
    assert printed[-1] == f"Report: {report}"
    assert printed[-2].startswith("Use ")
    for table in TABLES:
        first, second = (read_derived(workspace.artifacts, table, n) for n in ("default", "again"))
        assert first.table.equals(second.table), table
        assert (first.origin, first.facts) == (second.origin, second.facts), table
    plan = read_plan(workspace.artifacts, "default")
    assert (len(plan.assigned), plan.budget) == (40, 8)
    assert len(pl.read_csv(report.with_name("feeds.csv"))) == 40

    assert stale_status(workspace, "posts", "default") == StaleStatus.FRESH
    assert stale_status(workspace, "report", "default") == StaleStatus.FRESH
    cli("import", write(tmp_path / "more.csv", generated_posts(1, seed=9)))
    assert stale_status(workspace, "posts", "default") == StaleStatus.STALE
    assert stale_status(workspace, "posts", "again") == StaleStatus.FRESH

    launch(workspace, "prepare_study", "default", {"feed_split": StudyConfig(budget=8)})
    assert stale_status(workspace, "optimum_labels", "default") == StaleStatus.STALE
    with pytest.raises(NextpollError, match="never mixed"):
        launch(workspace, "evaluate_study", "default")

    page = request.getfixturevalue("page")  # Last: its event loop would be in Dagster's way.
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(report.as_uri())
    assert page.locator(".answer p").first.inner_text() == printed[-2]
    assert page.locator("h2").first.inner_text() == "The budget curve"
    assert "XGBoost with text" in page.inner_text("main")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 12
    assert [url for url in requested if not url.startswith("data:")] == [report.as_uri()]


def test_a_single_feed_still_gets_its_replay_comparison_and_the_reason(cli, workspace, tmp_path):
    posts = with_a_post_in_2100(generated_posts(1))
    late = posts.with_columns(
        visible_at=pl.when(pl.int_range(pl.len()) == 9).then(pl.col("published_at") + 9)
    )
    options = ("--lag", "2m", "--objective", "feeds", "--overflow", "lose", "--window", 1)
    printed = cli("run", write(tmp_path / "one.csv", late), *options).out
    swept = cli("sweep").out

    html = (workspace.home / "reports" / "default" / "index.html").read_text()
    assert "No classifier was trained: that takes 20 base feeds" in html
    assert "static-24h" in html
    assert "too little for an interval" in html
    assert "IndHist" in swept
    assert "of the posts are lost" in printed
    assert "The feeds that wait longest" in html
    assert html.count(">Posts lost<") == 4
    (feed,) = pl.read_csv(workspace.home / "reports" / "default" / "feeds.csv").to_dicts()
    assert feed["lost_posts"] > 0
    assert feed["timer_delay_seconds"] == pytest.approx(43_200 / feed["polls_per_day"], rel=0.01)
    with pytest.raises(NextpollError, match="No post lies in the period"):
        launch(workspace, "prepare_study", "default", {"feed_split": StudyConfig(end="1999-01-01")})
    (feed,) = read_derived(workspace.artifacts, "feed_split", "default").table.to_dicts()
    assert max(feed["stated"]) == generated_posts(1)["published_at"].max()
    assert {shown - at for shown, at in zip(feed["times"], feed["stated"], strict=True)} == {9, 120}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--budget", 1000], "cannot be spent"),
        (["run", "--start", "yesterday"], "'yesterday' is not a time"),
        (["run", "--start", "2024-02-01", "--end", "2024-01-01", "--total-budget", 9], "is empty"),
        (["replay", "a.csv", "--policy", "sqrt", "--polls", "./a.csv"], "would overwrite"),
        (["replay", "a.csv", "--policy", "sqrt", "--polls", "polls.tsv"], "or .parquet.\n"),
        (["run", "--lag", "soon"], "'soon' cannot be a lag"),
        (["run", "--name", "../up"], "cannot be a name"),
        (["replay", "posts.csv", "--policy", "best"], "no policy 'best'"),
        (["sweep"], "has not been computed"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, cause):
    outcome = cli(*arguments, status=1)

    assert cause in outcome.err
    assert len(outcome.err.splitlines()) == 1


def test_replay_prints_metrics_and_writes_polls(cli, tmp_path):
    posts = pl.DataFrame(
        {"feed": "=desk", "time": [f"2024-01-01T00:{m:02}:00Z" for m in range(50)]}
    )
    polls = tmp_path / "polls.csv"

    outcome = cli(
        *("replay", write(tmp_path / "posts.csv", posts), "--policy", "static-1h"),
        *("--polls", polls, "--json"),
    )

    assert json.loads(outcome.out)["requests"] == 1
    assert polls.read_text().splitlines() == [
        "feed_id,polled_at",
        "'=desk,2024-01-01T00:29:01Z",
        "'=desk,2024-01-01T01:29:01Z",
    ]


def test_replay_with_batches_writes_its_requests(cli, tmp_path):
    posts, listed = write(tmp_path / "posts.csv", generated_posts(30)), tmp_path / "requests.csv"

    said = cli("replay", posts, "--policy=forecast", "--batch=10", "--requests", listed, "--json")

    requests = pl.read_csv(listed)
    assert requests.columns == ["request_id", "kind", "feed_id", "sent_at"]
    assert requests["request_id"].n_unique() == json.loads(said.out)["requests"]
    assert requests.filter(kind="probe")["request_id"].unique_counts().max() == 10


def test_a_future_date_in_an_old_file_leaves_the_replay_as_it_is(cli, tmp_path):
    posts = generated_posts(2)
    clean, faulty = (
        cli("replay", write(tmp_path / "posts.csv", each), "--policy", "ttl-1.2")
        for each in (posts, with_a_post_in_2100(posts))
    )

    assert faulty.out == clean.out
    assert (clean.err, "not replayed: 1." in faulty.err) == ("", True)


def test_replay_warns_of_a_missed_budget_and_of_weights_for_no_feed(cli, tmp_path):
    weights = write(tmp_path / "weights.csv", pl.DataFrame({"feed_id": "typo", "weight": 2}))

    outcome = cli(
        *("replay", write(tmp_path / "posts.csv", generated_posts(2)), "--policy", "sqrt"),
        *("--budget", 2, "--longest-hours", 1, "--weights", weights),
    )

    assert "'typo'" in outcome.err
    assert "spent 24 polls per feed per day, where the budget was 2." in outcome.err
