"""``up`` as real processes, which are killed one by one and all at once."""

import re
import subprocess
import time

import psutil
import pytest
import requests

from nextpoll.monitor.rules import Rule
from tests.support import free_port, wait_until
from tests.support.blogs import Blog, Blogs
from tests.support.collection import rows
from tests.support.monitor import Hook, mail_address, mailbox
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
    up, cli, workspace, monkeypatch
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
                rule = Rule(query="post", channel=channel)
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
    assert [[post["post_id"] for post in each["posts"]] for each in hook.taken] == [["1"], ["2"]]
    assert hook.taken[0]["id"] == hook.requests[0].headers["Idempotency-Key"]
    assert [mail.get_content().split("\n")[0].strip() for mail in mails] == ["- Post 1", "- Post 2"]
    assert rows(workspace, "SELECT post_id FROM posts ORDER BY 1") == [("0",), ("1",), ("2",)]
