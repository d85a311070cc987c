"""The commands that store feeds and posts, each put through every fault."""

import hmac
import urllib.error
import urllib.request

import pytest

from nextpoll.times import DAY
from scrapers.fetching.guard import server_of
from tests.support import free_port, is_listening, wait_until
from tests.support.blogs import Blog
from tests.support.collection import column, rows
from tests.support.faults import FAULT_SECONDS, HOSTS, UNSTORABLE, Network, run_gauntlet, watched
from tests.support.http import Response
from warehouse.feeds.web import watch_urls
from warehouse.hosts import allow_hosts
from warehouse.polling import schedules, subscriptions

pytestmark = pytest.mark.postgres

BLOG = Blog([10**9, 10**9 + 1, 10**9 + 2])
LONG_ID = "".join(str(n**7) for n in range(400))  # It does not compress.


def feed(_server, request):
    document = BLOG.document([2, 1, 0]).replace(">2<", f">{LONG_ID}<")
    is_bad = request.path.endswith(UNSTORABLE)
    return Response(document.replace("<title>", f"<title>{UNSTORABLE}") if is_bad else document)


def addresses(network):
    """The feeds of which one cannot be stored, and one is held for an hour; and the healthy."""
    healthy = [f"{server.url}/item{n}" for n in range(2) for server in network.servers]
    return [f"{network.servers[0].url}/item-{UNSTORABLE}", f"{network.refusing.url}/item"], healthy


def watch(workspace, urls):
    with workspace.database.write() as connection:
        allow_hosts(connection, "default", ["127.0.0.0/24"])
        watch_urls(connection, "default", dict.fromkeys(urls), 0)


def posts_by_feed(workspace):
    query = "SELECT feed_id, count(*) FROM posts JOIN feeds ON feeds.key = feed_key GROUP BY 1"
    return dict(rows(workspace, query))


@pytest.mark.parametrize(("command", "again"), [("poll", ["--once"]), ("collect", [])])
def test_each_post_is_stored_once(workspace, spawn, cli, faults, delay, command, again):
    faults.refuse_rows("posts", "title")
    with Network(feed, HOSTS) as network:
        bad, healthy = addresses(network)
        watch(workspace, bad + healthy)
        run_gauntlet(spawn, cli, faults, network, command, *delay, again=again)

    assert posts_by_feed(workspace) == dict.fromkeys(healthy, 3)
    table = "schedules" if command == "poll" else "tasks"
    assert any(
        "cannot be stored" in (e or "") for e in column(workspace, f"SELECT error FROM {table}")
    )


def test_each_feed_is_added_once(workspace, spawn, cli, faults, delay, tmp_path):
    faults.refuse_rows("feeds", "feed_id")
    with Network(feed, HOSTS) as network:
        (unstorable, held), healthy = addresses(network)
        (tmp_path / "feeds.txt").write_text("\n".join([unstorable, held, *healthy]))
        outcome = run_gauntlet(spawn, cli, faults, network, "add", tmp_path / "feeds.txt", *delay)

    assert sorted(column(workspace, "SELECT feed_id FROM feeds")) == sorted([held, *healthy])
    assert "cannot be stored" in outcome.err


def test_each_pushed_post_is_stored_once(workspace, spawn, faults, monkeypatch):
    monkeypatch.setenv("NEXTPOLL_WEBSUB_SECRET", "the-master-secret")
    faults.refuse_rows("posts", "title")
    watch(workspace, ["https://example.org/feed"])
    with workspace.database.write() as connection:
        schedules.enrol(connection, "default", 0, server_of)
        subscriptions.want_subscription(connection, 1, "https://example.org/hub", "topic", 0)
    [token], port = column(workspace, "SELECT token FROM subscriptions"), free_port()
    secret = hmac.new(b"the-master-secret", token.encode(), "sha256").hexdigest().encode()
    blog = Blog(list(range(10**9, 10**9 + 7)))

    def push(document):
        signed = {
            "X-Hub-Signature": f"sha1={hmac.new(secret, document.encode(), 'sha1').hexdigest()}"
        }
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/websub/{token}", document.encode(), signed
        )
        try:
            return urllib.request.urlopen(request, timeout=FAULT_SECONDS).status
        except urllib.error.HTTPError as error:
            return error.code
        except TimeoutError:
            return None

    def deliver(number):
        """As a hub does: again and again, until it is taken."""
        wait_until(lambda: push(blog.document([number])) == 202)

    with watched(spawn, "serve", "--port", port) as process:
        wait_until(lambda: is_listening(port))
        for number, fault in enumerate((faults.lock, faults.lost_database, faults.full_disk)):
            with fault(process):
                assert push(blog.document([number])) in (None, 503)
            deliver(number)
        assert (
            wait_until(
                lambda: push(blog.document([0]).replace(">0<", ">x<").replace("Post", UNSTORABLE))
            )
            == 202
        )
        for number, offset in ((3, 30 * DAY), (4, -30 * DAY), (5, 0)):
            faults.set_clock(offset)
            deliver(number)
    with watched(spawn, "serve", "--port", port):
        wait_until(lambda: is_listening(port))
        deliver(5)
        deliver(6)

    assert sorted(column(workspace, "SELECT post_id FROM posts")) == list("0123456")
