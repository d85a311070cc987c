import hmac
import time
import urllib.error
import urllib.request
from urllib.parse import parse_qsl, urlencode

import pytest

from nextpoll.errors import NextpollError
from nextpoll.times import DAY, HOUR
from tests.support.blogs import Blog, Blogs
from tests.support.collection import column, rows, sign_in, stored_ids, watch
from tests.support.http import Response, Server
from tests.support.platforms import DOUBLES, Clock, account
from tests.support.polling import configure, poll, schedule_of, set_schedule, stored


def call(url, body=None, headers=None):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers or {})) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, None


class Hub(Server):
    """Verifies before it answers, as hubs may."""

    def __init__(self):
        super().__init__(self._subscribe)
        self.forms = []

    def _subscribe(self, request):
        self.forms.append(dict(parse_qsl(request.body.decode())))
        return Response(status=202 if self.ask("subscribe") == (200, "<b>42") else 409)

    def ask(self, mode, topic=None):
        query = {"hub.mode": mode, "hub.topic": topic or self.forms[-1]["hub.topic"]}
        query |= {"hub.challenge": "<b>42", "hub.lease_seconds": 5 * DAY}
        return call(f"{self.forms[-1]['hub.callback']}?{urlencode(query)}")

    def push(self, document, method="sha256", secret=None):
        key, body = (secret or self.forms[-1]["hub.secret"]).encode(), document.encode()
        signed = (
            {"X-Hub-Signature": f"{method}={hmac.new(key, body, method).hexdigest()}"}
            if method
            else {}
        )
        return call(self.forms[-1]["hub.callback"], body, signed)[0]


@pytest.fixture
def clock():
    return Clock(int(time.time()))


@pytest.fixture
def hub(workspace, web, monkeypatch):
    monkeypatch.setenv("NEXTPOLL_WEBSUB_SECRET", "the-master-secret")
    with Hub() as hub:
        configure(workspace, f"[polling]\ncallback_url = '{web}/'\nyoutube_hub = '{hub.url}'")
        yield hub


@pytest.fixture
def blog(workspace, hub, clock):
    """Subscribed to, with its first post stored. Twelve more appear over the next seconds."""
    links = f"<atom:link rel='hub' href='{hub.url}'/><atom:link rel='self' href='/topic'/>"
    blog = Blog(list(range(clock.now - 1, clock.now + 12)), 5, "wordpress", head=links)
    with Blogs({"blog": blog}, clock) as server:
        server.watched_in(workspace)
        set_schedule(workspace, server.address("blog"), fixed_policy="static-1h")
        poll(workspace, clock)
        yield blog


@pytest.mark.postgres
def test_only_rightly_signed_deliveries_are_stored(workspace, hub, blog):
    assert hub.forms[0]["hub.topic"].endswith("/topic")
    assert hub.push(blog.document([1]), secret="forged") == 202
    assert hub.push(blog.document([2]), method=None) == 202
    assert hub.push(blog.document([3]), method="md5") == 202
    assert stored(workspace) == {"blog": [0]}

    for method, numbers in (("sha1", [4]), ("sha512", [5, 4, 0]), ("sha256", [5])):
        assert hub.push(blog.document(numbers), method) == 202
    assert stored(workspace) == {"blog": [0, 4, 5]}
    assert hub.forms[0]["hub.secret"] not in str(rows(workspace, "SELECT * FROM subscriptions"))


def test_only_what_was_requested_is_confirmed(workspace, hub, blog, web, cli):
    assert hub.ask("subscribe")[0] == hub.ask("unsubscribe")[0] == 404
    assert hub.ask("denied", topic="http://127.0.0.1/other")[0] == 404
    assert call(f"{web}/websub/guessed", b"x")[0] == 410
    assert "subscribed until" in cli("status", "A blog").out

    cli("pause", "A blog")
    assert hub.push(blog.document([1])) == 410


def test_slow_polls_find_what_pushes_missed_and_leases_are_renewed(workspace, hub, blog, clock):
    hub.push(blog.document([12, 11]))
    clock.now += HOUR
    poll(workspace, clock)
    assert stored(workspace) == {"blog": list(range(13))}
    assert schedule_of(workspace, "blog").next_poll_at == clock.now + 12 * HOUR
    assert len(hub.forms) == 1

    clock.now += int(4.5 * DAY)
    poll(workspace, clock)
    assert hub.forms == [hub.forms[0]] * 2
    assert rows(workspace, "SELECT unanswered, error FROM subscriptions") == [(0, None)]

    assert hub.ask("denied")[0] == 200
    assert schedule_of(workspace, "blog").pushed_until == 0


def test_a_ping_without_posts_brings_the_poll_forward(workspace, hub, blog):
    hub.push(" ")
    assert schedule_of(workspace, "blog").next_poll_at <= time.time()


def test_youtube_pushes_and_polls_are_the_same_posts(workspace, hub, clock, monkeypatch):
    channel = account(1, posts=2)
    with DOUBLES["youtube"]([channel], clock) as double:
        sign_in(monkeypatch, double)
        watch(workspace, double)
        poll(workspace, clock)
        video = double.post_id(channel.publish(clock.now - 5, "Its description"))
        entry = f"<entry><id>yt:video:{video}</id><title>New</title></entry>"
        hub.push(f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>', "sha1")
        assert stored_ids(workspace) == sorted(double.post_ids(channel))
        poll(workspace, clock, everything=True)

    assert hub.forms[0]["hub.topic"].endswith(f"?channel_id={double.source(channel)}")
    assert column(workspace, "SELECT text FROM posts ORDER BY key")[2:] == ["Its description"]

    hub.push(f'<feed xmlns="http://www.w3.org/2005/Atom">{entry.replace("New", "Fixed")}</feed>')
    newest = "SELECT title, text FROM post_versions ORDER BY number DESC LIMIT 1"
    assert rows(workspace, newest) == [("Fixed", "Its description")]
    deleted = (
        f'<deleted-entry xmlns="http://purl.org/atompub/tombstones/1.0" ref="yt:video:{video}"/>'
    )
    hub.push(f'<feed xmlns="http://www.w3.org/2005/Atom">{deleted}</feed>')
    withdrawn = "SELECT post_id, title, text FROM posts WHERE withdrawn_at > 0"
    assert rows(workspace, withdrawn) == [(video, None, None)] and not rows(workspace, newest)


def test_push_without_its_secret_is_the_users_mistake(workspace, clock):
    configure(workspace, "[polling]\ncallback_url = 'http://127.0.0.1:1'")
    with pytest.raises(NextpollError, match="Set NEXTPOLL_WEBSUB_SECRET"):
        poll(workspace, clock)


@pytest.mark.parametrize("status", [301, 302])
def test_a_hub_that_has_moved_still_gets_the_request(workspace, hub, clock, status):
    with Server(lambda _: Response("", status, {"Location": hub.url})) as old:
        blog = Blog([clock.now - 1], head=f"<atom:link rel='hub' href='{old.url}'/>")
        with Blogs({"blog": blog}, clock) as server:
            server.watched_in(workspace)
            poll(workspace, clock)

    assert [request.method for request in hub.requests] == ["POST"]
    assert schedule_of(workspace, "blog").pushed_until > clock.now
