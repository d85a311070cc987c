"""What sets off an alert, and how its messages reach real receivers."""

import json
import time

import pytest

from nextpoll.monitor.rules import AlertKind, AlertRule
from nextpoll.posts import Post
from nextpoll.settings import StorySettings
from nextpoll.stories.stream import StreamPost
from nextpoll.times import DAY, HOUR, MINUTE
from scrapers.monitor.courier import Courier
from tests.support import free_port
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.http import Response
from tests.support.monitor import MARKUP, Hook, address, arrive, mail_address, mailbox
from tests.support.polling import poll, set_schedule
from tests.support.stories import write_posts
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.monitor import outbox
from warehouse.monitor.alerts import save_alert
from warehouse.monitor.lookout import Lookout
from warehouse.search.index import Patience
from warehouse.stories.updating import update_stories

NOW = int(time.time()) // DAY * DAY - DAY + 12 * HOUR


@pytest.fixture
def hook(monkeypatch):
    with Hook() as server:
        monkeypatch.setenv("NEXTPOLL_WEBHOOK_URL", f"{server.url}/a-secret-path")
        yield server


def watch(workspace, now=NOW, name="Watch", channel="NEXTPOLL_WEBHOOK_URL", **rule):
    with workspace.database.write() as connection:
        save_alert(connection, "default", name, AlertRule(channel=channel, **rule), now)


def look(workspace, now=NOW, lookout=None):
    """One round of a watcher, which is new unless its ``lookout`` is given."""
    lookout = lookout or Lookout(workspace, Patience.WHOLE)
    while lookout.look_at_posts(now):
        pass
    lookout.look_at_states(now)
    outbox.compose(workspace.database, now)
    courier = Courier(workspace, lambda: "http://monitor.example", lambda _: None)
    courier.dispatch()
    courier.finish()


def told(hook):
    return [sorted(post["post_id"] for post in message["posts"]) for message in hook.taken]


@pytest.mark.postgres
def test_only_news_sets_off_an_alert_and_only_once(workspace, hook):
    arrive(workspace, "a", "flood before", now=NOW - 1, tags=["Local"])
    watch(workspace, query="flood -drill", tags=("local",))
    history = [StreamPost("imported", NOW + 1, "flood", feed_key=1)]
    file = write_posts(workspace.home / "posts.csv", history)
    file.write_text(file.read_text().replace("feed1", address("a")))
    import_files(workspace.database, "default", {file: ImportOptions()}, NOW + 2)
    backdated = Post("backdated", NOW - DAY, "flood")
    arrive(workspace, "a", "floods now", "flood drill", "chess", backdated, now=NOW + 9)
    arrive(workspace, "untagged", "flood", now=NOW + 9)
    arrive(workspace, "new", Post("undated", None, "flood"), now=NOW + 9, tags=["local"])

    look(workspace, NOW + 10)
    look(workspace, NOW + 20)

    assert told(hook) == [["floods now"]]
    assert hook.requests[0].headers["Idempotency-Key"] == hook.taken[0]["id"]


def test_a_flood_becomes_one_summary_and_a_trickle_is_paced(workspace, hook):
    watch(workspace, query="flood")
    arrive(workspace, "a", *(f"flood {n}" for n in range(300)), now=NOW)
    look(workspace)
    [summary] = hook.taken
    assert (summary["count"], len(summary["posts"])) == (300, 100)
    assert "And 290 more." in summary["text"]

    for second in range(1, 15):
        arrive(workspace, "a", f"flood at {second}", now=NOW + second)
        look(workspace, NOW + second)
    look(workspace, NOW + 5 * MINUTE)
    assert [message["count"] for message in hook.taken] == [300, *[1] * 9, 5]


def test_many_alerts_go_out_together_but_a_channel_that_is_down_gets_one(workspace, hook):
    for number in range(20):
        watch(workspace, name=str(number), query="flood")
    arrive(workspace, "a", "flood", now=NOW)
    hook.status = 503
    look(workspace)
    assert len(hook.requests) == 1

    hook.status = 200
    look(workspace)
    assert sorted(int(message["alert"]) for message in hook.taken) == list(range(20))


def test_a_digest_waits_for_the_end_of_its_period(workspace, hook):
    watch(workspace, query="flood", digest_seconds=HOUR)
    for minute in (1, 59):
        arrive(workspace, "a", f"flood {minute}", now=NOW + minute * MINUTE)
        look(workspace, NOW + minute * MINUTE)
    assert not hook.taken

    look(workspace, NOW + HOUR)
    assert told(hook) == [["flood 1", "flood 59"]]


@pytest.mark.postgres
def test_a_count_jumps_only_above_what_is_usual(workspace, hook):
    usual = [Post(f"{n}", NOW - n * 20 * MINUTE, f"flood {n}") for n in range(1, 200)]
    arrive(workspace, "a", *usual, now=NOW - 1)
    watch(workspace, kind=AlertKind.JUMP, query="flood")
    counts, lookout = [], Lookout(workspace)
    for step in range(3):
        now = NOW + HOUR + 5 * step
        arrive(workspace, "a", *(f"flood {step} {n}" for n in range(6)), now=now)
        look(workspace, now, lookout)
        counts.append(len(hook.taken))

    assert counts == [0, 1, 1]
    assert "12 posts in 1h; the usual number is 3.0." in hook.taken[0]["text"]


def test_a_story_takes_off(workspace, hook):
    arrive(workspace, "a", "Chess olympiad opens", now=NOW - DAY)
    watch(workspace, kind=AlertKind.STORY)
    for n in range(6):
        arrive(workspace, f"f{n}", f"Elbe flood closes Dresden bridges #elbe {n}", now=NOW + n)
    update_stories(workspace.database, "default", StorySettings())
    look(workspace, NOW + 10)
    look(workspace, NOW + 30)

    [[story]] = [message["stories"] for message in hook.taken]
    assert story["url"] == f"http://monitor.example/stories/default/{story['story_id']}"
    assert story["detail"].startswith("6 posts in 1h")


@pytest.mark.postgres
def test_a_spell_of_failures_is_told_once(workspace, hook):
    watch(workspace, kind=AlertKind.FAILING)
    counts, lookout = [], Lookout(workspace)
    with Blogs({"good": Blog([NOW]), "bad": Blog([], answer=Response(status=404))}) as blogs:
        blogs.watched_in(workspace)
        for now in range(NOW, NOW + 4 * HOUR, HOUR):
            poll(workspace, lambda now=now: now, everything=True)
            look(workspace, now, lookout)
            counts.append(len(hook.taken))

    assert counts == [0, 0, 1, 1]
    assert [feed["feed_id"] for feed in hook.taken[0]["feeds"]] == [blogs.address("bad")]


@pytest.mark.postgres
def test_silence_is_unusual_only_for_a_feed_that_posts_often(workspace, hook):
    for feed, gap in (("hourly", HOUR), ("daily", DAY)):
        times = [NOW - 20 * HOUR - n * gap for n in range(28)]
        arrive(workspace, feed, *(Post(str(at), at, "news") for at in times), now=NOW)
        set_schedule(workspace, address(feed), succeeded_at=NOW)
    watch(workspace, kind=AlertKind.SILENT)
    look(workspace)

    assert [[feed["title"] for feed in message["feeds"]] for message in hook.taken] == [["hourly"]]


def test_fetched_text_stays_text_in_mail_and_webhooks(workspace, hook, monkeypatch):
    monkeypatch.setenv("NEXTPOLL_CHANNEL_DESK", mail_address(port := free_port()))
    watch(workspace, name=MARKUP[:60], query="flood", channel="NEXTPOLL_CHANNEL_DESK")
    watch(workspace, query="flood")
    title = f"flood\r\nBcc: eve@example.org <!channel> @everyone [a](b) {MARKUP}"
    arrive(workspace, "a", Post("1", NOW, title, url="javascript:alert(1)"), now=NOW)
    with mailbox(port) as mails:
        look(workspace)

    [mail], [message] = mails, hook.taken
    assert [part.get_content_type() for part in mail.walk()] == ["text/plain"]
    assert (mail["Subject"], mail["Bcc"]) == (f"{MARKUP[:60]}: 1 new post", None)
    assert "<script>" in mail.get_content() and mail["X-Nextpoll-Id"] in mail.get_content()
    assert "javascript:" not in mail.get_content() + json.dumps(message)
    assert not any(live in message["text"] for live in ("<", "@everyone", "](b)"))
    assert message["posts"][0]["title"] == title


def test_other_services_get_a_disarmed_text_through_apprise(workspace, hook, monkeypatch):
    monkeypatch.setenv("NEXTPOLL_CHANNEL_CHAT", hook.url.replace("http", "json"))
    watch(workspace, query="flood", channel="NEXTPOLL_CHANNEL_CHAT")
    arrive(workspace, "a", "flood <!channel>", now=NOW)
    look(workspace)

    [message] = hook.taken
    assert message["title"] == "Watch: 1 new post" and "- flood ‹!channel›" in message["message"]


@pytest.mark.postgres
def test_a_refused_message_is_repeated_with_its_id(workspace, hook):
    watch(workspace, query="flood")
    hook.status = 503
    for text in ("flood 1", "flood 2", "flood 3"):
        arrive(workspace, "a", text, now=NOW)
        look(workspace)
    assert rows(workspace, "SELECT error FROM alert_messages") == [("it answered 503",)]

    hook.status = 200
    look(workspace)
    look(workspace)
    assert told(hook) == [["flood 1"], ["flood 2", "flood 3"]]
    assert len({request.headers["Idempotency-Key"] for request in hook.requests[:4]}) == 1


def test_alerts_on_the_command_line_are_sent_by_a_round_of_polling(cli, workspace, hook):
    blog = Blog([NOW])
    with Blogs({"a": blog}, lambda: time.time() + 1) as blogs:
        blogs.watched_in(workspace)
        cli("alert", "add", "Posts", "--query", "post")
        blog.times.append(int(time.time()))
        cli("poll", "--once")
    cli("alert", "test", "Posts")

    assert told(hook) == [["1"], []]
    assert cli("alert", "list").out.startswith("Posts: when a post matches post; to webhook; last")
    for arguments, mistake in [
        (("Posts", "--query", "x"), "already an alert"),
        (("Empty",), "nothing to look for"),
        (("Secret", "--query", "x", "--to", hook.url), "A channel is a name"),
        (("Often", "--query", "x", "--digest", "1s"), "Choose from 1m"),
    ]:
        assert mistake in cli("alert", "add", *arguments, status=1).err
    cli("alert", "remove", "Posts")
    assert cli("alert", "list").out == ""
    assert not any(b"a-secret-path" in f.read_bytes() for f in workspace.home.glob("warehouse.*"))
