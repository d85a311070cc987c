"""The scheduler's HTTP route."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from benchmarks.scheduler import at
from nextpoll import Scheduler
from nextpoll.times import DAY, HOUR, iso
from tests.support.collection import column
from tests.support.histories import START
from tests.support.polling import configure
from tests.support.web import serving


def post(web, **poll):
    headers = {"Content-Type": "application/json"}
    request = Request(f"{web}/datasets/own/schedule", json.dumps(poll).encode(), headers)
    with urlopen(request) as response:
        return json.load(response)


@pytest.mark.postgres
def test_it_answers_as_the_scheduler_does_across_restarts(workspace):
    configure(workspace, '[polling]\nbudget = 12\nobjective = "feeds"')
    scheduler = Scheduler(12, objective="feeds", weights={"b": 4})
    due = {"a": START, "b": START}
    for _ in range(2):
        with serving(workspace) as web:
            for feed_id in "abab":
                now, dates = due[feed_id], range(START - DAY, due[feed_id], HOUR)
                poll = {"polled_at": iso(now), "published_at": list(map(iso, dates))}

                answer = post(web, feed_id=feed_id, weight=4 if feed_id == "b" else None, **poll)

                due[feed_id] = int(scheduler.observe(feed_id, at(now), map(at, dates)).timestamp())
                assert answer == {"next_poll_at": iso(due[feed_id])}


def test_mistakes_store_nothing_and_a_feed_can_be_forgotten(workspace, web):
    poll = {"feed_id": "a", "polled_at": iso(START), "published_at": []}
    mistakes = {
        "polled_at": {"polled_at": "2024-01-01T00:00:00"},
        "weight of feed b": {"feed_id": "b", "weight": 0},
        "feed_id cannot": {"feed_id": "\0"},
        "publishedAt": {"publishedAt": []},
    }
    post(web, **poll)
    for cause, change in mistakes.items():
        with pytest.raises(HTTPError, match="400") as refusal:
            post(web, **poll | change)
        assert cause in json.load(refusal.value)["error"]
    assert column(workspace, "SELECT feed_id FROM scheduler_feeds") == ["a"]

    urlopen(Request(f"{web}/datasets/own/schedule?feed_id=a", method="DELETE")).close()

    assert column(workspace, "SELECT feed_id FROM scheduler_feeds") == []
    assert column(workspace, "SELECT feed_count FROM schedulers") == [0]
