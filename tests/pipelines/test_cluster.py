"""Two workers with homes of their own, on real PostgreSQL, Redis and S3."""

import os
import re
import subprocess
import threading
import time
from contextlib import closing

import pytest
import redis

from nextpoll.errors import NextpollError
from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support import free_port, kill_group, wait_until
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column, rows, served_ids, stored_ids, watch
from tests.support.histories import generated_posts
from tests.support.platforms import DOUBLES, account
from tests.support.processes import FORK_SERVERS
from tests.support.services import redis_server, s3_server
from warehouse.derived import read_derived
from warehouse.workspace import Workspace

pytestmark = pytest.mark.unmigrated
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)

SETTINGS = "[workers]\nsilence_seconds = 6\n[fetching]\ntimeout_seconds = 300\n"


@pytest.fixture
def broker(workspace, monkeypatch):
    (workspace.home / "nextpoll.toml").write_text(SETTINGS)
    with redis_server() as url:
        monkeypatch.setenv("NEXTPOLL_BROKER_URL", url)
        with redis.Redis.from_url(url, decode_responses=True) as client:
            yield client


@pytest.fixture
def s3(workspace, tmp_path, monkeypatch):
    with s3_server(tmp_path / "s3") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield tmp_path / "s3" / "bucket" / "artifacts"


@pytest.fixture
def start_workers(spawn, tmp_path):
    """Returns their processes by name. ``first`` is added to the first one's environment."""

    def start(first=()):
        processes = []
        for home in (tmp_path / "one", tmp_path / "two"):
            home.mkdir()
            (home / "nextpoll.toml").write_text(SETTINGS)
            environment = {**os.environ, "NEXTPOLL_HOME": str(home)}
            environment.update(() if processes else first)
            processes.append(spawn("worker", env=environment, stdout=subprocess.PIPE))
        return {process.stdout.readline().split()[1]: process for process in processes}

    return start


def stored_tables(artifacts, dataset):
    assets = [a for a in artifacts.names("") if artifacts.exists(f"{a}/{dataset}.parquet")]
    places = [(asset, dataset) for asset in assets if asset != "posts"]
    places += [(f"replay/{dataset}", n[:-8]) for n in artifacts.names(f"replay/{dataset}")]
    return {
        (asset.replace(dataset, ""), name.replace(dataset, "")): read_derived(
            artifacts, asset, name
        )
        for asset, name in places
    }


@on_postgres
def test_a_study_outlives_a_worker_and_gives_the_tables_of_one_machine(
    workspace, cli, broker, s3, start_workers, tmp_path, monkeypatch
):
    generated_posts(40).write_csv(tmp_path / "posts.csv")
    with monkeypatch.context() as alone:
        for store in ("DATABASE", "ARTIFACTS", "BROKER"):
            alone.delenv(f"NEXTPOLL_{store}_URL")
        answer = cli("run", tmp_path / "posts.csv", "--name", "alone").out.splitlines()[:-1]
        cli("import", tmp_path / "posts.csv", "--name", "shared")
    cli("copy-to-postgres")
    workers = start_workers({FORK_SERVERS: ""})  # No fork, so its strings hash unlike ours.

    def kill_a_replaying_worker():
        claims = wait_until(lambda: broker.keys("*:claim:replay.replay_share*"), 600)
        kill_group(workers[broker.get(claims[0])])

    threading.Thread(target=kill_a_replaying_worker, daemon=True).start()
    outcome = cli("run", "--name", "shared")

    assert "died during replay.replay_share" in outcome.err
    assert all(f"runs on {name}" in outcome.err for name in workers)
    assert outcome.out.splitlines()[:-1] == answer
    assert (workspace.home / "reports" / "shared" / "index.html").exists()
    assert (s3 / "polling_plan" / "shared.parquet").exists()
    with closing(Workspace.from_environment()) as shared:
        expected, found = (stored_tables(shared.artifacts, name) for name in ("alone", "shared"))
        with open_instance(shared) as instance:
            assert instance.get_dynamic_partitions("dataset") == ["alone", "shared"]
    assert len(expected) > 20
    assert found.keys() == expected.keys()
    for key, one in expected.items():
        assert (found[key].table.equals(one.table), found[key].facts) == (True, one.facts), key
    assert (
        "Error: No post lies in"
        in cli("run", "--name", "shared", "--start", "2030-01-01", status=1).err
    )


def hold_answers_until(server, condition, then=lambda: None):
    respond, opened = server.respond, threading.Event()

    def watch_condition():
        try:
            wait_until(condition)
            then()
        finally:
            opened.set()

    server.respond = lambda request: opened.wait() and respond(request)
    threading.Thread(target=watch_condition, daemon=True).start()


@on_postgres
def test_workers_share_collection_and_polling_and_one_may_die(
    workspace, cli, broker, start_workers
):
    dying, surviving = start_workers().items()
    with pytest.raises(NextpollError, match="keeps its artifacts elsewhere"):
        launch(workspace, "prepare_study", "default")

    def three_hold_work(table):
        return lambda: column(workspace, f"SELECT COUNT(DISTINCT holder) FROM {table}") == [3]

    with DOUBLES["mastodon"]([account(number, posts=5) for number in range(2, 12)]) as mastodon:
        watch(workspace, mastodon, dataset="social")
        hold_answers_until(mastodon._server, three_hold_work("tasks"))
        collected = cli("collect", "--name", "social", "--delay", 0)
    assert collected.err.count("took part") == 2
    assert stored_ids(workspace) == served_ids(mastodon)
    assert len({request.target for request in mastodon._server.requests}) == len(
        mastodon._server.requests
    )

    now = int(time.time())
    blogs = {f"blog{number}": Blog([now - 900, now - 600, now - 60]) for number in range(400)}
    with Blogs(blogs) as server:
        server.watched_in(workspace)
        hold_answers_until(server, three_hold_work("schedules"), lambda: kill_group(dying[1]))
        polled = cli("poll", "--once", "--all", "--delay", 0)

    assert re.search(rf"{dying[0]}\S* dropped out", polled.err)
    assert re.search(rf"{surviving[0]}\S* took part", polled.err)
    assert "Feeds polled: 400," in polled.out
    per_feed = (
        "SELECT COUNT(*) FROM posts, feeds WHERE feed_key = feeds.key AND dataset = 'default'"
    )
    assert rows(workspace, f"{per_feed} GROUP BY feed_key") == [(3,)] * 400
    assert len(server.requests) <= 400 + 8  # What the dead worker had under way.


@on_postgres
def test_what_is_amiss_in_the_configuration_is_named(workspace, cli, s3, monkeypatch):
    assert "Set NEXTPOLL_BROKER_URL" in cli("worker", status=1).err
    monkeypatch.setenv("NEXTPOLL_BROKER_URL", f"redis://:secret@127.0.0.1:{free_port()}")
    refusal = cli("worker", status=1).err
    assert "Cannot use Redis" in refusal
    assert "secret" not in refusal
    monkeypatch.delenv("NEXTPOLL_DATABASE_URL")
    assert "need PostgreSQL" in cli("worker", status=1).err
