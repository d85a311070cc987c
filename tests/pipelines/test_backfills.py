"""Backfills of every partitioned job, from the job's page and from the assets', by the real daemon.

The requests are those that the two pages send. To spare each of over a hundred runs its start,
they execute in the daemon's process; test_ui.py has runs in processes of their own.
"""

import contextlib
import time

import dagster as dg
import pytest

from nextpoll.times import HOUR
from pipelines.definitions import defs
from tests.support.collection import sign_in
from tests.support.directory import directory
from tests.support.histories import generated_posts
from tests.support.http import Server
from tests.support.platforms import DOUBLES, account
from tests.support.sites import html, serve_pages
from tests.support.topics import magazine
from tests.support.ui import LOCATION, running_ui
from warehouse.feeds.web import watch_urls
from warehouse.tables.posts import feeds

# No two of those that are backfilled are neighbours, and the others must stay untouched.
LISTED, NAMES = ["a", "left", "b", "out", "c"], ["a", "b", "c"]
PLATFORMS = ["bluesky", "mastodon", "youtube"]
ALGORITHMS = ["lru-3", "mavsync", "nutch"]
JOBS = {job.name: job for job in defs.resolve_all_job_defs() if job.partitions_def}
# Each stage needs what those before it have made.
STAGES = [
    ["import_posts", "keywords", "crawl_bfs", "crawl_multi_seed", "crawl_random_walk"],
    ["study", "load_keywords", "index_site", "focus", "analyse_crawl"],
    ["refresh_snapshot", "discover", "sweep_band", "group_stories", "sweep_parameters"],
    ["prepare_study"],
    ["replay_policies"],
    ["evaluate_study", "collect"],
    ["poll_feeds", "tune_forecast"],
    ["check_polling", "fetch_articles"],
]
# From the assets' side, these are parts of other jobs.
PARTS = {"load_keywords", "refresh_snapshot", "sweep_parameters"}
DAGSTER_YAML = """\
telemetry: {enabled: false}
run_launcher:
  module: dagster._core.launcher.sync_in_memory_run_launcher
  class: SyncInMemoryRunLauncher
run_queue: {dequeue_interval_seconds: 1, dequeue_use_threads: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
"""
LAUNCH = """mutation($params: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $params) {
    ... on LaunchBackfillSuccess { backfillId }
    ... on Error { message }
  }
}"""
STOP_SENSOR = "mutation($id: String!) { stopSensor(id: $id) { __typename } }"
SENSORS = """query($of: RepositorySelector!) {
  sensorsOrError(repositorySelector: $of) { ... on Sensors { results { id } } }
}"""


def partitions_of(job, route):
    """A crawl keeps to one way of sampling, so each way has names of its own."""
    if job == "replay_policies":
        # Three algorithms of one dataset, or one algorithm of each of three.
        pairs = zip(ALGORITHMS, "aaa" if route == "job" else "abc", strict=True)
        return [f"{algorithm}|{dataset}" for algorithm, dataset in pairs]
    if job == "discover":
        platforms = PLATFORMS if route == "job" else PLATFORMS[1:] + PLATFORMS[:1]
        return [f"{name}|{platform}" for name, platform in zip(NAMES, platforms, strict=True)]
    if job in ("crawl_multi_seed", "crawl_random_walk"):
        return [f"{job}-{name}" for name in NAMES]
    return NAMES


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Yields the UI, and the launchpad's settings for each job."""
    folder, made = tmp_path_factory.mktemp("backfills"), magazine(size=12)
    generated_posts(2, posts_per_feed=55, text=True).write_csv(folder / "posts.csv")
    (folder / "glossary.csv").write_text("phrase,explanation\ntea,A drink.\n")
    (folder / "keywords.txt").write_text("birds\n")
    author = account(2, about="birds")
    author.publish(int(time.time()) - HOUR)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        site = enter(serve_pages({"/": html("Tea", "/more"), "/more": html("More tea", "/")}))
        topic = enter(serve_pages(made.html))
        categories = enter(Server(directory(["Birds", "Birds/Maps", "Maps"])))
        doubles = {name: enter(DOUBLES[name]([author])) for name in PLATFORMS}
        environment = enter(pytest.MonkeyPatch.context())
        environment.setenv("NEXTPOLL_TEST_SHARED_FIGURES", "1")  # All datasets have the same posts.
        sign_in(environment, doubles["youtube"])
        made.files(folder, topic.url)

        def prepare(workspace):
            workspace.dagster_home.mkdir()
            (workspace.dagster_home / "dagster.yaml").write_text(DAGSTER_YAML)
            servers = [f'[platforms.{n}]\nbase_url = "{d.url}"\n' for n, d in doubles.items()]
            settings = "[fetching]\ndelay_seconds = 0\n" + "".join(servers)
            (workspace.home / "nextpoll.toml").write_text(settings)

        ui = enter(running_ui(folder, prepare))
        for sensor in ui.ask(SENSORS, of=LOCATION)["results"]:
            ui.ask(STOP_SENSOR, id=sensor["id"])
        for kind in ("dataset", "crawl", "site", "topic"):
            ui.instance.add_dynamic_partitions(kind, LISTED)
        for job in ("crawl_multi_seed", "crawl_random_walk"):
            ui.instance.add_dynamic_partitions("crawl", [f"{job}-{name}" for name in LISTED])
        seeds = made.seeds(topic.url, count=2)
        examples = {
            "relevant": [url for url in seeds if seeds[url]],
            "irrelevant": [url for url in seeds if not seeds[url]],
        }
        yield (
            ui,
            {
                "import_posts": {"imported_posts": {"files": ["posts.csv"]}},
                "keywords": {"category_tree": {"url": f"{categories.url}/en/"}},
                "load_keywords": {"search_keywords": {"file": "keywords.txt"}},
                "crawl_bfs": {"bfs": {"seeds": [site.url]}},
                "crawl_multi_seed": {"multi_seed": {"seeds": [site.url, f"{site.url}/more"]}},
                "crawl_random_walk": {
                    "random_walk": {"seeds": [site.url], "steps": 4, "walkers": 1}
                },
                "index_site": {
                    "site_settings": {"url": site.url},
                    "glossary": {"path": "glossary.csv"},
                },
                "focus": {"focused_pages": {**examples, "answers": "answers.csv"}},
                "poll_feeds": {"poll_due_feeds": {"everything": True}},
            },
        )


def assets_of(job):
    return JOBS[job].asset_layer.executable_asset_keys


def start(ui, job, route, ops):
    params = {
        "partitionNames": partitions_of(job, route),
        "runConfigData": {"ops": {op: {"config": values} for op, values in ops.items()}},
    }
    if assets_of(job):
        params["assetSelection"] = [{"path": key.path} for key in assets_of(job)]
    if route == "job":
        name = f"{job}_partition_set"
        params["selector"] = {"repositorySelector": LOCATION, "partitionSetName": name}
    answer = ui.ask(LAUNCH, params=params)
    assert "backfillId" in answer, (job, answer)
    return answer["backfillId"]


def outcome(ui, backfill_id):
    """Wait for a backfill, and return its runs."""
    backfill = ui.ended_backfill(backfill_id)
    runs = ui.instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": backfill_id}))
    assert backfill.status.name == "COMPLETED_SUCCESS", (backfill.error, *map(ui.errors, runs))
    return runs


def materialized(ui, runs):
    kind = dg.DagsterEventType.ASSET_MATERIALIZATION
    entries = [entry for run in runs for entry in ui.instance.all_logs(run.run_id, of_type=kind)]
    return sorted((each.dagster_event.asset_key, each.dagster_event.partition) for each in entries)


def test_no_partitioned_job_is_left_out():
    assert sorted(job for stage in STAGES for job in stage) == sorted(JOBS)


@pytest.mark.parametrize("route", ["job", "assets"])
@pytest.mark.parametrize("stage", STAGES, ids="+".join)
def test_a_backfill_materializes_its_partitions_and_no_others(world, stage, route):
    ui, settings = world
    artifacts = ui.workspace.artifacts
    jobs = [job for job in stage if route == "job" or (assets_of(job) and job not in PARTS)]
    replays = [
        "replay/{1}/{0}.parquet".format(*key.split("|"))
        for key in (partitions_of("replay_policies", route) if "replay_policies" in jobs else ())
    ]
    for path in replays:
        artifacts.remove(path)

    if "fetch_articles" in jobs:
        with ui.workspace.database.write() as connection:
            for name in NAMES:
                watch_urls(connection, name, {"https://paper.example/feed": "Paper"}, 0)
            connection.execute(feeds.update().values(full_text=True))

    backfills = {job: start(ui, job, route, settings.get(job, {})) for job in jobs}

    for job, backfill_id in backfills.items():
        runs, keys = outcome(ui, backfill_id), assets_of(job)
        if job == "study":  # Its stages are runs of their own.
            runs = ui.instance.get_runs(dg.RunsFilter(job_name="evaluate_study"))
            keys = assets_of("evaluate_study")
        elif job == "poll_feeds":
            keys = [dg.AssetKey("polled_posts")]
        expected = sorted((key, name) for key in keys for name in partitions_of(job, route))
        assert materialized(ui, runs) == expected, job
    assert all(map(artifacts.exists, replays))
