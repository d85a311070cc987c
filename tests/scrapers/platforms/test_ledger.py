import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from nextpoll.errors import NextpollError
from nextpoll.quotas import Limit
from scrapers.platforms.adapter import Call, Kind, Response
from scrapers.platforms.ledger import Ledger, Ticket, Wait
from tests.support.platforms.client import adapter_for
from warehouse.collection.quotas import quota_use

NOWHERE = "http://127.0.0.1:1"
NOW = 1_700_000_000
SEARCH, TIMELINE = Call(Kind.SEARCH, "birds"), Call(Kind.TIMELINE, "1")


def at(text):
    return datetime.fromisoformat(text).timestamp()


def granted(ledger, adapter, tries, now=NOW, call=TIMELINE):
    return sum(isinstance(ledger.reserve(adapter, call, now), Ticket) for _ in range(tries))


def saying(remaining):
    headers = {"ratelimit-remaining": str(remaining), "ratelimit-reset": str(NOW + 99)}
    return Response(NOWHERE, 200, headers, b'{"feed": []}', NOW)


@pytest.mark.postgres
def test_workers_share_one_limit(workspace):
    adapter = adapter_for("bluesky", NOWHERE, limits={"requests": 10})
    ledgers = [Ledger(workspace) for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda ledger: granted(ledger, adapter, 6), ledgers)) == 10

    with workspace.database.read() as connection:
        (use,) = quota_use(connection, NOW)
    assert (use.bucket, use.used, use.remaining) == ("requests", 10, 0)
    assert NOW + 300 <= use.resets_at == ledgers[0].reserve(adapter, TIMELINE, NOW).until
    assert granted(ledgers[0], adapter, 12, use.resets_at) == 10


def test_each_endpoint_and_credential_has_its_own_quota_until_midnight_pacific(workspace):
    ledger, noon = Ledger(workspace), at("2024-03-10T12:00-07:00")  # A day of 23 hours.
    one, other = (
        adapter_for("youtube", NOWHERE, {"NEXTPOLL_YOUTUBE_API_KEY": key}, limits={"search": 2})
        for key in "ab"
    )

    assert granted(ledger, one, 3, noon, SEARCH) == granted(ledger, other, 3, noon, SEARCH) == 2
    assert granted(ledger, one, 3, noon) == 3
    assert ledger.reserve(one, SEARCH, noon).until == at("2024-03-11T00:00-07:00")


def test_requests_under_way_are_taken_off_the_servers_word(workspace):
    ledger, adapter = Ledger(workspace), adapter_for("bluesky", NOWHERE)
    first, second, third = (ledger.reserve(adapter, TIMELINE, NOW) for _ in range(3))

    ledger.parse(first, saying(5))
    ledger.parse(third, saying(4))  # It overtook the second.
    assert granted(ledger, adapter, 9) == 3
    ledger.parse(second, saying(3))

    assert ledger.reserve(adapter, TIMELINE, NOW).until == NOW + 100
    assert granted(ledger, adapter, 9, NOW + 100) == 9


@pytest.mark.parametrize(("firm", "expected"), [(False, 5), (True, 1)])
def test_a_server_can_raise_a_default_limit_but_not_the_users(
    workspace, monkeypatch, firm, expected
):
    ledger, adapter = Ledger(workspace), adapter_for("bluesky", NOWHERE)
    monkeypatch.setattr(adapter, "limits", lambda call: [Limit("requests", 2, 300, firm=firm)])

    ledger.parse(ledger.reserve(adapter, TIMELINE, NOW), saying(5))

    assert granted(ledger, adapter, 9) == expected


@pytest.mark.parametrize(
    ("period", "until"),
    [("day", at("2023-11-15T00:00Z")), ("month", at("2023-12-01T00:00Z")), ("ever", math.inf)],
)
def test_a_cap_covers_all_of_a_platforms_servers(workspace, period, until):
    settings = f"[platforms.mastodon]\nmax_requests = 3\ncap_period = '{period}'"
    (workspace.home / "nextpoll.toml").write_text(settings)
    one, other = (adapter_for("mastodon", url) for url in (NOWHERE, f"{NOWHERE}1"))

    assert granted(Ledger(workspace), one, 2) + granted(Ledger(workspace), other, 2) == 3

    wait = Ledger(workspace).reserve(one, TIMELINE, NOW)
    assert isinstance(wait, Wait) and wait.capped and wait.until == until


def test_a_misspelt_limit_is_refused():
    with pytest.raises(NextpollError, match="Use one of search, reads"):
        adapter_for("youtube", NOWHERE, limits={"read": 5})
