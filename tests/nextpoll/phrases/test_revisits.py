import pytest

from nextpoll.crawling.visits import StoredPage
from nextpoll.phrases.revisits import Fetch, Hints, Revisits, RevisitSettings
from nextpoll.times import DAY, HOUR

FETCHED = 1000 * DAY


def is_due(age, hints, *, fetch=Fetch.DUE, etag=None, changes=(FETCHED,), **settings):
    revisits = Revisits(RevisitSettings(**settings), fetch)
    page = StoredPage(200, "ok", None, 0, etag, None, FETCHED, changes[-1])
    return revisits.is_due(FETCHED + age, page, hints, lambda: changes)


@pytest.mark.parametrize("fetch", [Fetch.DUE, Fetch.CHANGED])
def test_lastmod_decides_before_changefreq(fetch):
    assert not is_due(DAY, Hints("hourly", 5, 5), fetch=fetch)
    assert is_due(DAY, Hints("never", 6, 5), fetch=fetch)


def test_page_fetched_on_the_day_of_its_lastmod_gets_one_more_look():
    midnight = FETCHED + 10 * HOUR
    hints = Hints(None, midnight, midnight)

    assert not is_due(9 * HOUR, hints)
    assert is_due(11 * HOUR, hints)


def test_changefreq_holds_between_the_cap_and_the_longest_interval():
    assert [is_due(days * DAY, Hints("weekly")) for days in (6, 7)] == [False, True]
    assert [is_due(hours * HOUR, Hints("always")) for hours in (5, 6)] == [False, True]
    assert [is_due(days * DAY, Hints("never")) for days in (29, 30)] == [False, True]


def test_without_hints_the_policy_waits_longer_for_a_page_that_has_been_still():
    still = [FETCHED - 10 * DAY]

    assert is_due(6 * HOUR, Hints("nonsense"))
    assert [is_due(days * DAY, Hints(), changes=still) for days in (11, 13)] == [False, True]
    assert is_due(2 * DAY, Hints(), changes=still, policy="ttl-0.1")


def test_run_on_request_ignores_the_cap_and_changefreq():
    assert is_due(1, Hints("never"), fetch=Fetch.CHANGED)


def test_run_on_request_trusts_a_validator_more_than_lastmod():
    unchanged = Hints(None, 5, 5)

    assert is_due(DAY, unchanged, fetch=Fetch.CHANGED, etag="x")
    assert is_due(DAY, unchanged, fetch=Fetch.ALL)
    assert not is_due(DAY, unchanged, fetch=Fetch.DUE, etag="x")
