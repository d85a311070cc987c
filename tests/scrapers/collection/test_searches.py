import pytest

from scrapers.collection.plans import SEARCH, queue_searches, search_lane, searches_left
from scrapers.collection.worker import MAX_UNANSWERED
from scrapers.platforms.registry import Adapters
from tests.support.collection import column, sign_in, work
from tests.support.http import Response, Server
from tests.support.platforms import DOUBLES, account
from warehouse.hosts import allow_hosts


@pytest.mark.parametrize("status", [200, 404])
def test_a_server_that_is_not_the_platforms_is_not_asked_for_every_keyword(
    workspace, clock, status
):
    keywords = [f"word {number}" for number in range(100)]
    with Server(lambda _: Response(status=status)) as server:
        adapter = Adapters(workspace).api("bluesky", server.url)
        with workspace.database.write() as connection:
            walks = searches_left(connection, "default", adapter, keywords, None, False)
            queue_searches(connection, search_lane("default", adapter), walks)
            allow_hosts(connection, "default", ["127.0.0.1"])
        work(workspace, clock, SEARCH)

    assert len(server.requests) == MAX_UNANSWERED


def test_a_mastodon_app_token_gets_one_page_and_is_told_why(workspace, clock, monkeypatch):
    people = [account(number, about="on tea and ai") for number in range(1, 51)]
    with DOUBLES["mastodon"](people, clock) as double:
        double.require_token(of_user=False)
        sign_in(monkeypatch, double)
        adapter = Adapters(workspace).api("mastodon", double.url)
        with workspace.database.write() as connection:
            walks = searches_left(connection, "default", adapter, ["tea", "ai"], None, False)
            queue_searches(connection, search_lane("default", adapter), walks)
            allow_hosts(connection, "default", ["127.0.0.1"])
        result = work(workspace, clock, SEARCH, said := [])

    assert (result["mistakes"], result["finished"]) == ([], 2)
    assert column(workspace, "SELECT count(*) FROM search_hits") == [40]
    assert "gives one page" in " ".join(said) and "under three characters" in " ".join(said)


def test_an_endless_cap_is_refused_before_anything_runs(cli):
    assert "--max-dollars" in cli("collect", "--max-dollars", "inf", status=2).err
