import asyncio
import json
import time
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.times import HOUR, MINUTE
from scrapers.platforms.jetstream import Jetstream
from tests.support import kill_group, wait_until
from tests.support.collection import column, rows, served_ids, stored_ids, watch
from tests.support.platforms import DOUBLES, Entry, account
from tests.support.platforms.jetstream import PATHS, JetstreamDouble
from tests.support.polling import configure, poll, with_poller
from tests.support.probing import requests_to
from warehouse.polling.health import read_health

both_versions = pytest.mark.parametrize("version", PATHS)


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    for name in ("FIRST_PAUSE", "LONGEST_PAUSE", "FIRST_BEAT", "HEARTBEAT", "LINGER"):
        monkeypatch.setattr(f"scrapers.polling.listening._{name}_SECONDS", 0.1)
    monkeypatch.setattr("scrapers.polling.poller._TICK_SECONDS", 0.1)


@contextmanager
def streaming(workspace, clock, version):
    accounts = [account(number, posts=2) for number in (2, 3, 4)]
    with DOUBLES["bluesky"](accounts, clock) as double, JetstreamDouble(double, version) as stream:
        configure(workspace, f'[platforms.bluesky]\njetstream = "{stream.url}"')
        watch(workspace, double)
        yield double, stream


def listening(workspace, clock, meanwhile):
    """Let the real poller listen, until the function returns."""

    async def work(poller):
        polling = asyncio.ensure_future(poller.poll(HOUR, wait=True))
        story = asyncio.ensure_future(asyncio.to_thread(meanwhile))
        done, _ = await asyncio.wait([polling, story], return_when=asyncio.FIRST_COMPLETED)
        polling.cancel()
        await asyncio.wait([polling])
        done.pop().result()

    with_poller(workspace, clock, work, listens=True)


def is_settled(workspace, now):
    """Whether the stream is heard, and no feed waits for a poll."""
    waiting = f"SELECT feed_key FROM schedules WHERE next_poll_at <= {int(now)}"
    query = f"SELECT count(*) FROM streams WHERE live_at IS NOT NULL AND NOT EXISTS ({waiting})"
    return column(workspace, query) == [1]


def has_all(workspace, double):
    return wait_until(lambda: stored_ids(workspace) == served_ids(double), 60)


@both_versions
def test_posts_reposts_and_deletions_arrive_without_a_request(workspace, clock, version):
    def story():
        wait_until(lambda: is_settled(workspace, clock.now))
        author, requests = double.accounts[0], len(double.requests)
        stream.publish(account(9))
        post = stream.publish(author)
        stream.publish(double.accounts[1], repost_of=Entry(1_000_001, clock.now))
        has_all(workspace, double)
        stream.delete(author, post)
        query = "SELECT post_id FROM posts WHERE withdrawn_at IS NOT NULL"
        assert wait_until(lambda: column(workspace, query)) == [double.post_id(post)]
        assert len(double.requests) == requests
        (way,) = (w for w in read_health(workspace, "default", clock.now).ways if w.feeds)
        assert (way.way, way.feeds, way.mean_delay_seconds) == ("streamed", 3, 0)
        assert min(column(workspace, "SELECT next_poll_at FROM schedules")) >= clock.now + 12 * HOUR
        stream.suspend(double.accounts[2])
        wait_until(lambda: "suspended" in column(workspace, "SELECT state FROM feeds"))

    with streaming(workspace, clock, version) as (double, stream):
        listening(workspace, clock, story)
        stored = stored_ids(workspace)
        poll(workspace, clock, everything=True)

    assert stream.connections[0] == (None, [*map(double.source, double.accounts)])
    assert stored_ids(workspace) == stored
    # The poll adds the handle that the stream left out, and takes that for no edit.
    assert rows(workspace, "SELECT author, repost_of FROM posts WHERE repost_of IS NOT NULL") == [
        ("user3.test", double.post_id(Entry(1_000_001, 0)))
    ]
    assert column(workspace, "SELECT count(*) FROM post_versions") == [0]


@both_versions
def test_a_stream_that_drops_repeats_and_forgets_loses_nothing(workspace, clock, version):
    def publish(count):
        for number in range(count):
            stream.publish(double.accounts[number % 3])

    def dropping():
        wait_until(lambda: is_settled(workspace, clock.now))
        publish(12)
        has_all(workspace, double)

    with streaming(workspace, clock, version) as (double, stream):
        stream.drop_after, stream.repeats = 4, True
        listening(workspace, clock, dropping)
        assert len(stream.connections) > 3

        timelines, clock.now = requests_to(double, "author_feed"), clock.now + HOUR
        publish(5)
        listening(workspace, clock, lambda: has_all(workspace, double))
        assert requests_to(double, "author_feed") == timelines

        clock.now += HOUR
        publish(330)  # More than a page of each.
        stream.forget()
        publish(2)
        listening(workspace, clock, lambda: has_all(workspace, double))

    assert requests_to(double, "author_feed") >= timelines + 6
    assert column(workspace, "SELECT count(*) FROM gaps") == [0]


@pytest.mark.postgres
def test_polls_take_over_from_a_stream_that_only_hangs_up(workspace, clock):
    def story():
        wait_until(lambda: is_settled(workspace, clock.now))
        stream.is_down = True
        wait_until(lambda: len(stream.connections) > 1)
        stream.publish(double.accounts[0])
        clock.now += 6 * MINUTE
        has_all(workspace, double)

    with streaming(workspace, clock, 1) as (double, stream):
        listening(workspace, clock, story)
        health = read_health(workspace, "default", clock.now)
        configure(workspace, "")
        poll(workspace, clock)

    assert [each.is_live for each in health.streams] == [False]
    assert not any(way.feeds for way in health.ways if way.way == "streamed")
    assert not read_health(workspace, "default", clock.now).streams


def test_a_listener_that_has_died_is_noticed(workspace, clock):
    with streaming(workspace, clock, 2) as (double, stream):
        listening(workspace, clock, lambda: wait_until(lambda: is_settled(workspace, clock.now)))
        stream.publish(double.accounts[0])
        clock.now += 2 * HOUR

        assert read_health(workspace, "default", clock.now).stoppage(HOUR)
        assert poll(workspace, clock)["new_posts"] == 1


def test_every_post_is_stored_once_across_kill_9(workspace, spawn):
    with streaming(workspace, time.time, 1) as (double, stream):
        stream.repeats = True
        poller = spawn("poll", "--delay=0")
        wait_until(lambda: is_settled(workspace, time.time()), 300)
        while len(stored_ids(workspace)) < 50:
            stream.publish(double.accounts[0])
            time.sleep(0.005)
        kill_group(poller)
        stream.publish(double.accounts[1])
        timelines = requests_to(double, "author_feed")

        listening(workspace, time.time, lambda: has_all(workspace, double))

    assert requests_to(double, "author_feed") == timelines
    assert [cursor is None for cursor, _ in stream.connections] == [True, False]


def test_many_accounts_are_named_in_a_first_message():
    dids = [f"did:plc:{number:024d}" for number in range(10_001)]

    many, too_many = (Jetstream("ws://127.0.0.1").opening(dids[:n], 7) for n in (5000, None))

    assert len(many.url) < 200 and many.url.endswith("requireHello=true&cursor=6")
    assert json.loads(many.greeting)["payload"]["wantedDids"] == dids[:5000]
    assert "did" not in too_many.url and too_many.greeting is None


_NAMES = "payload $type seq did kind time_us commit collection rkey operation record subject uri"
_LEAVES = st.sampled_from([None, -1, 10**30, 1.5, "", "\0\ud800", "delete", "app.bsky.feed.post"])


@given(st.recursive(_LEAVES, lambda inner: st.dictionaries(st.sampled_from(_NAMES.split()), inner)))
def test_any_message_is_an_event_with_a_cursor_that_can_be_stored(message):
    event = Jetstream("ws://127.0.0.1").parse(json.dumps(message))

    assert event.cursor is None or 0 <= event.cursor < 2**63
