"""The commands and the poller's probes against Bluesky's own server software.

It is opt-in, and needs Node 20, Debian's PostgreSQL and root. The servers listen on every address,
so the test runs only in a network namespace that has nothing but loopback:

    export NEXTPOLL_TEST_BLUESKY=~/bluesky npm_config_build_from_source=true npm_config_nodedir=/usr
    npm install --ignore-scripts --prefix ~/bluesky @atproto/dev-env@0.3.215
    npm rebuild --prefix ~/bluesky better-sqlite3
    unshare --net sh -c 'ip link set lo up && .venv/bin/pytest -k real_bluesky'
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from nextpoll.collection.accounts import Profile
from nextpoll.times import DAY
from scrapers.platforms.adapter import Call, Kind, Request
from tests.support import kill_group, wait_until
from tests.support.collection import rows, stored_ids
from tests.support.platforms import Clock
from tests.support.platforms.client import adapter_for, fetch, walk
from tests.support.polling import follow, next_due, poll
from warehouse.feeds.profiles import watch_profile

INSTALLED = os.environ.get("NEXTPOLL_TEST_BLUESKY")
APP_VIEW, PDS = "http://127.0.0.1:2584", "http://127.0.0.1:2583"
pytestmark = [
    pytest.mark.real_server,
    pytest.mark.skipif(not INSTALLED, reason="opt-in: set NEXTPOLL_TEST_BLUESKY"),
]


@pytest.fixture
def seeded():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "The servers bind every address: use a loopback-only namespace."
    binaries = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with contextlib.ExitStack() as stack:
        data = stack.enter_context(tempfile.TemporaryDirectory())
        shutil.chown(data, "postgres")
        quietly = {"user": "postgres", "cwd": data, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [binaries / "initdb", "-A", "trust", "-E", "UTF8", data], check=True, **quietly
        )
        control = [binaries / "pg_ctl", "-D", data, "-o", f"-k {data} -c fsync=off"]
        subprocess.run([*control, "start"], check=True, **quietly)
        stack.callback(subprocess.run, [*control, "-m", "immediate", "stop"], **quietly)
        script = Path(__file__).with_name("bluesky_server.cjs")
        server = subprocess.Popen(
            ["node", script, "postgresql://postgres@127.0.0.1/postgres"],
            env={**os.environ, "NODE_PATH": f"{INSTALLED}/node_modules", "TMPDIR": data},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        stack.callback(kill_group, server)

        def post_again():
            server.stdin.write(b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        yield {**json.loads(server.stdout.readline()), "post_again": post_again}


def probe_and_fetch(workspace, adapter, seeded):
    """A probe counts posts but no reposts, and the poller fetches just the account that posted."""

    def counts():
        dids = [*seeded["readable"].values(), *seeded["dids"].values(), *quiet]
        unknown = [f"did:plc:{letter * 24}" for letter in "abcdefghijklmn"]  # That makes 25.
        ((*_, page),) = walk(adapter, Call(Kind.PROBE, " ".join(dids + unknown)))
        return page.post_counts

    (alice, bob), quiet = seeded["readable"].values(), seeded["quiet"]
    assert counts() == {alice: 232, bob: 4, **dict.fromkeys(quiet, 0)}
    with workspace.database.write() as connection:
        for did in quiet:
            watch_profile(connection, "default", "bluesky", APP_VIEW, Profile(did, did), 0)
    clock = Clock(int(time.time()))
    poll(workspace, clock)
    follow(workspace, clock, clock.now + DAY, lambda: None)
    assert rows(workspace, "SELECT members, error FROM probe_groups") == [(8, None)]

    uri = seeded["post_again"]()
    wait_until(lambda: counts()[quiet[0]] == 1)
    while uri not in stored_ids(workspace):
        clock.now = next_due(workspace)
        poll(workspace, clock)

    log = f"SELECT outcome, new_posts FROM poll_log WHERE polled_at = {clock.now}"
    found = rows(workspace, f"{log} AND way = 'probed' ORDER BY key")
    assert found == [("probed", 0), ("polled", 1)]


def test_discover_collect_and_probe(cli, workspace, seeded, tmp_path):
    adapter = adapter_for("bluesky", APP_VIEW)

    def state(actor, kind=Kind.PROFILE):
        return [page.state for *_, page in walk(adapter, Call(kind, actor))][-1]

    def is_indexed():
        time.sleep(1)
        return state(seeded["dids"]["banned"]) == "suspended"

    wait_until(is_indexed)
    (tmp_path / "keywords.txt").write_text("alice\nbob\nshy\n")
    search = ("--platform", "bluesky", "--keywords", tmp_path / "keywords.txt")
    assert "Found 2 profiles" in cli("discover", *search, "--base-url", APP_VIEW, "--delay", 0).out
    closed = {**seeded["dids"], "unknown": f"did:plc:{'a' * 24}"}
    with workspace.database.write() as connection:
        for did in closed.values():
            watch_profile(connection, "default", "bluesky", APP_VIEW, Profile(did, did), 0)

    cli("collect", "--interactions", "--delay", 0)

    posts = rows(workspace, "SELECT post_id, published_at FROM posts WHERE repost_of IS NULL")
    assert sorted(posts) == sorted(seeded["posts"].items())
    assert rows(workspace, "SELECT post_id, repost_of FROM posts WHERE repost_of IS NOT NULL") == [
        (seeded["repost"], seeded["root"])
    ]
    of_root = f"JOIN posts ON key = post_key WHERE post_id = '{seeded['root']}'"
    assert sorted(
        rows(workspace, f"SELECT c.text, parent_id IS NULL FROM comments c {of_root}")
    ) == [
        ("First level", True),
        ("Second level", False),
    ]
    assert rows(workspace, f"SELECT r.author FROM reposts r {of_root}") == [("bob.test",)] * 2
    counts = dict(rows(workspace, f"SELECT kind, count FROM reaction_counts {of_root}"))
    assert counts == {"likes": 1, "comments": 2, "reposts": 1, "quotes": 1}
    states = dict(rows(workspace, "SELECT source, state FROM feeds"))
    expected = ["protected", "gone", "suspended", "gone"]
    assert [states[did] for did in closed.values()] == expected
    assert [state(did, Kind.TIMELINE) for did in closed.values()] == expected
    assert state("alice.test", Kind.LOOKUP) == "active"
    assert "Stored 0 new posts" in cli("collect", "--interactions", "--delay", 0).out

    probe_and_fetch(workspace, adapter, seeded)

    # Only the PDS has limits, and so the headers for them.
    limited = fetch(Request(f"{PDS}/xrpc/com.atproto.server.describeServer"), time.time())
    (allowance,) = adapter.allowances(Call(Kind.PROFILE, ""), limited)
    assert 0 < allowance.remaining < 3000 and 0 < allowance.reset_at - limited.received_at < 310
