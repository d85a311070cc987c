from collections import Counter

import pytest

from nextpoll.errors import NextpollError
from nextpoll.focus.pages import PageContent, pack
from nextpoll.focus.settings import FocusSettings
from nextpoll.focus.simulation import simulate
from scrapers.crawling import hosts
from scrapers.focus.arguments import focus_arguments
from scrapers.focus.known_pages import KnownPagesSpider
from tests.support import free_port
from tests.support.crawls import by_url, exported
from tests.support.http import Response
from tests.support.sites import redirect, serve_pages
from tests.support.spiders import run_here
from tests.support.topics import magazine, run_round
from warehouse.focus.topics import read_known_pages, read_model, topic_named


def accepted(workspace):
    return {url for url, said in by_url(workspace, "relevance", "relevant").items() if said}


@pytest.mark.postgres
@pytest.mark.parametrize("method", ["default", "published"])
def test_spider_does_what_the_simulation_does(workspace, method):
    made = magazine(size=60, mixed=12)
    with serve_pages(made.html) as server:
        seeds, truth = made.seeds(server.url), made.truth_at(server.url)
        result = run_round(workspace, seeds, answers=truth, method=method)
        again = run_round(workspace, answers=truth)

    run = simulate(made.pages(server.url), seeds, truth, FocusSettings(method=method))
    rows = exported(workspace, "relevance")
    assert accepted(workspace) == run.accepted
    assert run.questions > 0
    assert Counter(row["decided_by"] for row in rows) == {
        "seed": 16,
        "user": run.questions,
        "model": run.judged - 16 - run.questions,
    }
    fetched = [server.url + each.path for each in server.requests if each.path != "/robots.txt"]
    assert sorted(fetched) == sorted(run.fetched), "and the second round fetches nothing"
    assert (again["judged"], again["waiting"]) == (result["judged"], 0)


def test_limits_can_be_raised_and_failures_pass(workspace):
    made = magazine(size=45)
    pages = {**made.html, "/24": Response("busy", 500), "/gone": Response("", 404)}
    with serve_pages(pages) as server:
        seeds, said = made.seeds(server.url) | {f"{server.url}/gone": True}, []
        assert run_round(workspace, seeds, said=said, max_depth=0)["judged"] == 16
        assert "1 of 17 seeds gave no page" in " ".join(said)

        limited = run_round(workspace, max_depth=9, max_pages=22)
        assert (limited["ending"], len(exported(workspace, "pages"))) == ("max_pages", 22)

        run_round(workspace, max_pages=100)
        assert f"{server.url}/24" not in accepted(workspace)
        pages["/24"] = made.html["/24"]
        run_round(workspace)

    assert accepted(workspace) == {url for url, said in made.truth_at(server.url).items() if said}


def test_seeds_links_and_answers_follow_redirects(workspace):
    made = magazine(size=45, mixed=8)
    pages = {f"/new{path}": html for path, html in made.html.items()}
    pages |= {path: redirect(f"/new{path}") for path in made.html}
    with serve_pages(pages) as server:
        truth, said = made.truth_at(server.url), []
        result = run_round(workspace, made.seeds(server.url), answers=truth, said=said)

    decided_by = by_url(workspace, "relevance", "decided_by", under=f"{server.url}/new")
    assert {path for path in decided_by if decided_by[path] == "seed"} == set(made.seeds())
    assert list(decided_by.values()).count("user") == result["answered"] > 0
    assert f"{server.url}/new/42" in accepted(workspace)


def test_questions_that_the_file_cannot_answer_are_skipped_with_a_warning(workspace):
    made, said = magazine(size=30, mixed=8), []
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url), answers={}, said=said)

    assert "user" not in by_url(workspace, "relevance", "decided_by").values()
    assert "The file has no answer for" in said[-1]


def test_bad_seeds_are_explained_and_can_be_put_right(workspace):
    made = magazine(size=30)
    with serve_pages({**made.html, "/old": redirect("/0")}) as server:
        good, nowhere = made.seeds(server.url), f"http://127.0.0.1:{free_port()}/"
        first, second = f"{server.url}/0", f"{server.url}/1"
        for seeds, message in [
            ({first: True}, "1 relevant and 0 irrelevant seeds"),
            ({first: True, f"{first}#top": False}, "is on both lists"),
            ({first: True, f"{server.url}/old": False}, "both lead to"),
            ({first: True, f"{server.url}/gone": False}, "None of the irrelevant.*answers 404"),
            ({nowhere: True, second: False}, f"None of the relevant.*{nowhere}"),
        ]:
            with pytest.raises(NextpollError, match=message):
                run_round(workspace, seeds)
        assert run_round(workspace, good)["relevant"] == 10

        with pytest.raises(NextpollError, match="started with --method default"):
            run_round(workspace, method="published")
        other = {second: True, first: False}
        with pytest.raises(NextpollError, match="started from other relevant pages"):
            run_round(workspace, other)
        assert run_round(workspace, other, restart=True, max_depth=0)["judged"] == 2


def test_a_restart_with_a_mistyped_seed_keeps_the_topic(workspace):
    made = magazine(size=30, mixed=8)
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url), answers=made.truth_at(server.url))
        before = exported(workspace, "relevance")
        for typo in ({"/0": True, "/typo": False}, {"/typo": True, "/1": False}):
            seeds = {server.url + path: label for path, label in typo.items()}
            with pytest.raises(NextpollError, match="/typo: it answers 404"):
                run_round(workspace, seeds, restart=True)
        with pytest.raises(NextpollError, match="/typo: it answers 404"):
            run_round(workspace, {f"{server.url}/0": True, f"{server.url}/typo": False})

        assert run_round(workspace)["answered"] > 0
    assert exported(workspace, "relevance") == before


def test_a_round_fails_while_its_site_is_down_and_the_next_goes_on(workspace, monkeypatch):
    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    made = magazine(size=45)
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url), max_pages=18)
        healthy = server.respond
        for down in (lambda _: None, lambda r: Response(status=404 if "." in r.path else 503)):
            server.respond = down
            with pytest.raises(NextpollError, match=r"no host answers|No page could be fetched"):
                run_round(workspace, max_pages=100)
        server.respond = healthy
        run_round(workspace)

    assert accepted(workspace) == {url for url, said in made.truth_at(server.url).items() if said}


def test_an_evaluation_changes_nothing_about_its_topic_and_needs_its_site(workspace, monkeypatch):
    def topic():
        with workspace.database.read() as connection:
            return topic_named(connection, "default")

    monkeypatch.setattr(hosts, "RETRY_PAUSES_SECONDS", ())
    made = magazine(size=30)
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url), max_pages=16)
        before, healthy = topic(), server.respond
        given = {"answers": made.truth_at(server.url), "allow_private": ["10.0.0.0/8"]}
        arguments = focus_arguments("default", given, before.arguments)
        server.respond = lambda _: None
        with pytest.raises(NextpollError, match="14 pages with known answers could not"):
            run_here(workspace, KnownPagesSpider, arguments)
        server.respond = healthy
        run_here(workspace, KnownPagesSpider, arguments)

    assert len(read_known_pages(workspace.artifacts, "default")) == 14
    assert topic() == before


def test_a_model_is_read_from_where_the_first_release_saved_it(workspace):
    page = PageContent("https://a.example/")
    workspace.artifacts.write_bytes("topics/bees/model.json.zlib", pack(relevant=[page]))

    assert read_model(workspace.artifacts, "bees") == [(page, True)]
