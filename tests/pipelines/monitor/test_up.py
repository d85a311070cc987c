"""``up`` as real processes: killed one by one and all at once, and used from a browser."""

import re
import subprocess
import time
from email.utils import formatdate
from xml.sax.saxutils import escape

import psutil
import pytest
import requests
from axe_playwright_python.sync_playwright import Axe

from nextpoll.monitor.rules import AlertRule
from tests.support import free_port, wait_until
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.http import Response, Server
from tests.support.monitor import MARKUP, Hook, mail_address, mailbox
from tests.support.polling import set_schedule
from warehouse.monitor.alerts import save_alert

PARTS = ("pipelines.monitor.web", "pipelines.monitor.watcher", "poll")


@pytest.fixture
def up(spawn):
    def start(*flags):
        process = spawn("up", "--port=0", "--delay=0", *flags, stdout=subprocess.PIPE)
        return psutil.Process(process.pid), re.search(r"http\S+", process.stdout.readline())[0]

    return start


def parts_of(process):
    children = [child for child in process.children() if is_alive(child)]
    return {name: child for child in children for name in PARTS if name in child.cmdline()}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_nothing_is_lost_when_parts_are_killed_while_receivers_are_down(
    up, cli, workspace, monkeypatch, no_forks
):
    smtp, blog = free_port(), Blog([int(time.time()) - 9000])
    with Hook() as hook, Blogs({"a": blog}, lambda: time.time() + 1) as blogs:
        hook.status = 503
        monkeypatch.setenv("NEXTPOLL_WEBHOOK_URL", hook.url)
        monkeypatch.setenv("NEXTPOLL_CHANNEL_DESK", mail_address(smtp))
        process, url = up("--no-ui")
        assert "already running" in cli("up", "--port=0", status=1).err
        blogs.watched_in(workspace)
        with workspace.database.write() as connection:
            for channel in ("NEXTPOLL_WEBHOOK_URL", "NEXTPOLL_CHANNEL_DESK"):
                rule = AlertRule(query="post", channel=channel)
                save_alert(connection, "default", channel, rule, int(time.time()))

        def publish():
            blog.times.append(int(time.time()))
            set_schedule(workspace, blogs.address("a"), next_poll_at=0)

        publish()
        wait_until(
            lambda: len(rows(workspace, "SELECT 1 FROM alert_messages WHERE error > ''")) > 1
        )
        first = process.children(recursive=True)
        assert parts_of(process).keys() == set(PARTS)
        for part in parts_of(process).values():
            part.kill()
        publish()
        assert requests.get(f"{url}/default/posts.jsonl", timeout=120).ok
        wait_until(lambda: len(rows(workspace, "SELECT 1 FROM alert_events")) == 4)
        second = process.children(recursive=True)
        process.kill()
        wait_until(lambda: not any(map(is_alive, first + second)))

        hook.status = 200
        with mailbox(smtp) as mails:
            process, _ = up("--no-ui")
            wait_until(lambda: len(mails) == len(hook.taken) == 2)
        third = process.children(recursive=True)
        process.terminate()
        assert process.wait(120) == 0

    assert not any(map(is_alive, third))
    assert not (workspace.home / "watcher.alive").exists()  # It was not killed, but stopped.
    assert [[post["post_id"] for post in each["posts"]] for each in hook.taken] == [["1"], ["2"]]
    assert hook.taken[0]["id"] == hook.requests[0].headers["Idempotency-Key"]
    assert [mail.get_content().split("\n")[0].strip() for mail in mails] == ["- Post 1", "- Post 2"]
    assert rows(workspace, "SELECT post_id FROM posts ORDER BY 1") == [("0",), ("1",), ("2",)]


def look_over(page):
    """The page is accessible, fits a phone, and has made nothing of fetched text."""
    options = {"resultTypes": ["violations"]}
    found = Axe().run(page, options=options).response["violations"]
    assert [each for each in found if each["impact"] in ("serious", "critical")] == []
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.set_viewport_size({"width": 1280, "height": 800})
    assert not page.locator("main :is(img, script, b, [href^='javascript' i])").count()


@pytest.mark.browser
def test_a_team_needs_only_a_browser(up, page, workspace, monkeypatch, tmp_path):
    items = {"old": (f"Flood {MARKUP}", "The river rose by two metres.", time.time() - 9000)}

    def respond(request):
        entries = "".join(
            f"<item><guid isPermaLink='false'>{name}</guid><title>{escape(escape(title))}</title>"
            f"<link>javascript:alert({name})</link><description>{text}</description>"
            f"<pubDate>{formatdate(at)}</pubDate></item>"
            for name, (title, text, at) in items.items()
            if request.path == "/paper" or name == "old"
        )
        feed = f"<rss><channel><title>The {request.path[1:]}</title>{entries}</channel></rss>"
        return Response(status=404) if request.path == "/broken" else Response(feed)

    def go(name):
        page.get_by_role("link", name=name, exact=True).first.click()

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def see(text):
        page.locator("main").get_by_text(text).first.wait_for()

    with Server(respond) as site, Hook() as hook:
        monkeypatch.setenv("NEXTPOLL_CHANNEL_DESK", hook.url)
        outlines = "".join(f'<outline xmlUrl="{site.url}/{name}"/>' for name in ("wire", "broken"))
        (tmp_path / "a.opml").write_text(f"<opml><body>{outlines}</body></opml>")
        page.set_default_timeout(300_000)  # The poller may have to compile its policy.
        page.goto(up("--no-ui", "--allow-private=127.0.0.1")[1])
        look_over(page)
        go("Add feeds")
        page.get_by_label("Addresses").fill(f"{site.url}/paper")
        page.get_by_label("OPML file").set_input_files(tmp_path / "a.opml")
        look_over(page)
        press("Add")
        see("Added 3 feeds.")
        see("404")  # The page has followed the poller.
        go("Feeds")
        assert "broken" in page.locator("tbody tr").first.inner_text()
        page.get_by_label("The paper").check()
        page.get_by_label("Tags").fill("<b>desk</b>")
        look_over(page)
        page.keyboard.press("Enter")
        go("<b>desk</b>")
        page.wait_for_url("**tag=*")
        assert page.locator("tbody tr").count() == 1

        go("Posts")
        see("1 copy")
        page.keyboard.press("/")
        page.keyboard.type("flood OR <b>\n")
        page.locator("mark").first.wait_for()
        assert page.locator(".posts .title").all_inner_texts() == [f"Flood {MARKUP}"]
        look_over(page)
        go("Alert me")
        look_over(page)
        press("Save")
        see("Nothing yet.")
        alert = page.url

        items["old"] = (items["old"][0], "The river rose by three metres.", items["old"][2])
        items["new"] = ("Second flood", "More rain.", time.time())
        go("Feeds")
        go("The paper")
        press("Poll now")
        see("Second flood")
        page.get_by_text("Settings and tags").click()
        page.get_by_label("Fixed interval").fill("15m")
        page.get_by_label("Title").fill(MARKUP)
        look_over(page)
        press("Save")
        see("Next poll in 14m")
        paper = page.url
        go("Edited")
        page.locator("ins").wait_for()
        assert page.locator("del, ins").all_inner_texts() == ["two ", "three "]
        look_over(page)

        wait_until(lambda: hook.taken)
        assert [post["title"] for post in hook.taken[0]["posts"]] == ["Second flood"]
        page.goto(alert)
        see("Second flood")
        look_over(page)
        go("Alerts")
        see("sent")
        look_over(page)
        go("Overview")
        see("Healthy")
        look_over(page)

        page.goto(paper)
        press("Pause")
        see("you paused it")
        press("Delete")
        look_over(page)
        press("Delete for good")
        see("Deleted 1 feed and 2 posts.")
        page.goto(alert)
        page.once("dialog", lambda question: question.accept())
        press("Remove")
        see("There are no alerts yet.")
        go("Posts")
        see("1 post")
