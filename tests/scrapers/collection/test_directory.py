from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from nextpoll.collection.keywords import directory_keywords
from nextpoll.errors import NextpollError
from scrapers.collection import directory as walking
from scrapers.collection.options import DirectoryArguments
from scrapers.crawling import hosts
from tests.support.crawls import exported, sample
from tests.support.directory import directory
from tests.support.http import Response, Server
from tests.support.spiders import run_here
from warehouse import migrations
from warehouse.collection.keywords import category_paths, progress_of

TOPICS = [f"Topic_{number}" for number in range(6)]
PATHS = [
    *TOPICS,
    # Under every topic, with a leaf of its own each, which occurs once.
    *(f"{topic}/{shared}" for topic in TOPICS for shared in ("Cafés", "TV", "News_and_Media")),
    *(f"{topic}/Cafés/Only_{number}" for number, topic in enumerate(TOPICS)),
    *("Topic_0/Chess", "Topic_1/chess", "Topic_2/Chess", "Lonely"),
]
EXPECTED = {*(f"Topic {number}" for number in range(6)), "Cafés", "News and Media", "Chess"}


def walk(workspace, url, max_pages=1000, **options):
    arguments = DirectoryArguments(
        name="default", seeds=[url], max_pages=max_pages, max_depth=50, delay=0, **options
    )
    run_here(workspace, walking.DirectorySpider, arguments)
    with workspace.database.read() as connection:
        return category_paths(connection, "default")


@pytest.mark.postgres
def test_a_tree_with_cross_links_gives_exactly_its_keywords(workspace):
    with Server(directory(PATHS)) as server:
        paths = walk(workspace, f"{server.url}/en")

    assert len(paths) == len(PATHS)
    assert sorted(directory_keywords(paths, seed=0)) == sorted(EXPECTED)
    assert directory_keywords(paths, seed=7) == directory_keywords(PATHS[::-1], seed=7)
    assert directory_keywords(paths, seed=7) != directory_keywords(paths, seed=8)
    below = [request.target for request in server.requests if len(request.path) > len("/en/")]
    assert len(below) == len(set(below))
    assert all(target.startswith(("/en/", "/robots.txt")) for target in below)


@pytest.mark.parametrize("status", [403, 503])
def test_a_walk_resumes_and_tries_failed_pages_again(workspace, monkeypatch, status):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", (0,))
    healthy = directory(PATHS)
    with Server(lambda r: Response(status=status) if "_3" in r.path else healthy(r)) as server:
        assert len(walk(workspace, f"{server.url}/en/", max_pages=9)) < len(PATHS)
        server.respond = healthy
        assert len(walk(workspace, f"{server.url}/en/")) == len(PATHS)

    assert [request.path for request in server.requests].count("/en/Topic_0/") == 1


def test_a_walk_stops_when_the_server_goes_down_and_resumes(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    monkeypatch.setattr(hosts, "OUTAGE_SECONDS", 0)
    paths = [f"Topic_{number}" for number in range(60)]
    healthy = directory(paths)

    def failing(request):
        return healthy(request) if len(server.requests) < 6 else Response(status=502)

    with Server(failing) as server:
        with pytest.raises(NextpollError, match=r"no host answers.*502"):
            walk(workspace, f"{server.url}/en/")
        assert len(server.requests) < 40
        server.respond = healthy
        walk(workspace, f"{server.url}/en/")

    with workspace.database.read() as connection:
        assert progress_of(connection, "default").read == len(paths) + 1


def test_a_redirect_does_not_lead_past_robots_txt(workspace):
    healthy = directory(PATHS, "User-agent: *\nDisallow: /closed")
    moved = Response(status=301, headers={"Location": "/closed/"})
    with Server(lambda r: moved if "Lonely" in r.path else healthy(r)) as server:
        walk(workspace, f"{server.url}/en/")

    assert "/closed/" not in [request.path for request in server.requests]


def test_robots_txt_is_obeyed(workspace):
    with Server(directory(PATHS, "User-agent: *\nDisallow: /en/Topic_1")) as server:
        walk(workspace, f"{server.url}/en/")
        with pytest.raises(NextpollError, match=r"robots\.txt disallows"):
            walk(workspace, f"{server.url}/en/Topic_1/")
        with pytest.raises(NextpollError, match="answered 404"):
            walk(workspace, f"{server.url}/en/Nowhere/")

    assert not [request for request in server.requests if "Topic_1" in request.path]


def test_a_walk_is_replaced_only_by_one_that_has_categories(workspace):
    with Server(directory(PATHS)) as server:
        walk(workspace, f"{server.url}/en/")
        with pytest.raises(NextpollError, match="links to no category"):
            walk(workspace, f"{server.url}/en/Lonely/")
        server.respond = lambda _: Response("Back soon", headers={"Content-Type": "text/html"})
        with pytest.raises(NextpollError, match="links to no category"):
            walk(workspace, f"{server.url}/en/", rescan=True)
        assert len(walk(workspace, f"{server.url}/en/")) == len(PATHS)

        server.respond = directory(TOPICS)
        assert sorted(walk(workspace, f"{server.url}/en/", rescan=True)) == TOPICS


def test_a_walk_of_which_most_pages_fail_is_no_success(workspace):
    healthy = directory(PATHS)
    with (
        Server(lambda r: Response(status=403) if "_" in r.path else healthy(r)) as server,
        pytest.raises(NextpollError, match="could not be read"),
    ):
        walk(workspace, f"{server.url}/en/")


def test_a_walk_does_not_take_the_name_of_a_crawl_in_exports(workspace):
    with Server(directory(TOPICS)) as server:
        sample(workspace, f"{server.url}/en/", max_pages=1)
        walk(workspace, f"{server.url}/en/")

    assert len(exported(workspace, "pages")) == 1


@pytest.mark.postgres
@pytest.mark.unmigrated
def test_a_half_done_walk_of_the_first_release_goes_on(workspace, database_url):
    workspace.home.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(database_url or f"sqlite:///{workspace.home}/warehouse.sqlite")
    states = {"": "done", "Topic_0": "done", "Topic_1": "failed", "Topic_2": "waiting"}
    with Server(directory([*TOPICS[:3], "Topic_2/Chess"])) as server:
        with engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(migrations.__file__).parent))
            command.upgrade(config, "0008")
            connection.exec_driver_sql("INSERT INTO datasets (name) VALUES ('default')")
            for path, state in states.items():
                url = f"{server.url}/en/{path}".rstrip("/") + "/"
                row = "default", path, url, int(bool(path)), state
                connection.exec_driver_sql(f"INSERT INTO categories VALUES {row}")
        engine.dispose()

        paths = walk(workspace, f"{server.url}/en/")

    assert sorted(paths) == [*TOPICS[:3], "Topic_2/Chess"]
    asked = sorted(request.path for request in server.requests if "Topic" in request.path)
    assert asked == ["/en/Topic_1/", "/en/Topic_2/", "/en/Topic_2/Chess/"]
