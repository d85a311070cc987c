"""A media observatory's day: 100 sources of every kind, behind a proxy that wants a password."""

import base64
import contextlib
import json
import os
import sqlite3
import subprocess
import zlib
from collections import Counter
from urllib.parse import quote

import pytest

from tests.support.collection import column
from tests.support.http import Response, Server
from tests.support.newsroom import Paper
from tests.support.polling import configure
from tests.support.processes import FORK_SERVERS
from tests.support.services import tinyproxy

PROXY_PASSWORD = "proxy-hush-1"
VARIABLES = {
    "WIRE_LOGIN": "desk:basic-hush-2",
    "WIRE_TOKEN": "bearer-hush-3",
    "WIRE_KEY": "header-hush-4",
    "NEXTPOLL_FEED_TOKEN": "address/hush-5",
}
LOGIN = base64.b64encode(VARIABLES["WIRE_LOGIN"].encode()).decode()
KINDS = {"feed": 40, "secure": 10, "news": 10, "plain": 10, "page": 10, "token": 8}
KINDS |= {"basic": 4, "bearer": 4, "header": 4}
DEMANDS = {
    "basic": ("Authorization", f"Basic {LOGIN}"),
    "bearer": ("Authorization", f"Bearer {VARIABLES['WIRE_TOKEN']}"),
    "header": ("X-Api-Key", VARIABLES["WIRE_KEY"]),
}


@pytest.fixture
def sites(tmp_path):
    """Each kind's server, and the papers on them. Private feeds repeat their secret."""
    papers = {}

    def respond(request):
        kind, _, _ = (name := request.path.split("/")[1]).partition("-")
        header, demanded = DEMANDS.get(kind, ("", None))
        has_token = request.query.get("token") == VARIABLES["NEXTPOLL_FEED_TOKEN"]
        if name not in papers or (kind == "page" and request.path.endswith("/feed")):
            return Response(status=404)
        if request.headers[header] != demanded or has_token != (kind == "token"):
            return Response(status=401)
        papers[name].footer = f" For {demanded}." if demanded else ""
        return papers[name].respond(request)

    with contextlib.ExitStack() as stack:
        servers = {kind: Server(respond) for kind in KINDS}
        servers["secure"].with_tls(tmp_path / "site.pem")
        for kind, server in servers.items():
            stack.enter_context(server)
            query = f"?token={quote(VARIABLES['NEXTPOLL_FEED_TOKEN'], '')}" * (kind == "token")
            for name in (f"{kind}-{n}" for n in range(KINDS[kind])):
                papers[name] = Paper(f"{server.url}/{name}", query=query).publish(1)
        yield servers, papers


def all_that_is_kept(home):
    """Every file, and what is compressed inside the warehouse."""
    with contextlib.closing(sqlite3.connect(home / "warehouse.sqlite")) as database:
        bodies = [zlib.decompress(b) for (b,) in database.execute("SELECT body FROM raw_responses")]
    assert bodies
    # Another process reads them, since closing a database's file would drop our locks on it.
    files = subprocess.check_output(["find", home, "-type", "f", "-exec", "cat", "{}", "+"])
    return b"".join([files, *bodies])


def test_100_sources_are_followed_through_a_proxy_and_no_secret_is_kept(
    sites, workspace, cli, spawn, tmp_path, monkeypatch
):
    (servers, papers), said = sites, []

    def run(*arguments):
        outcome = cli(*arguments)
        said.extend((outcome.out, outcome.err))
        return outcome.out

    def run_apart(*arguments):  # The certificates are read when a process starts.
        trusting = {**os.environ, "SSL_CERT_FILE": str(tmp_path / "site.pem"), FORK_SERVERS: ""}
        process = spawn(*arguments, env=trusting, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said.append(process.communicate()[0])
        assert process.returncode == 0, said[-1]
        return said[-1]

    def addresses(kind, end="feed"):
        return [f"{papers[f'{kind}-{n}'].root}/{end}" for n in range(KINDS[kind])]

    def table(*arguments):
        return list(map(json.loads, run("export", *arguments, "--format", "jsonl").splitlines()))

    folders = {kind: addresses(kind) for kind in ("feed", "secure")}
    folders["token"] = addresses("token", "feed?token=${NEXTPOLL_FEED_TOKEN}")
    folders["stranger"] = [f"{servers['feed'].url}/thief?take=${{WIRE_KEY}}"]
    outlines = (
        f"<outline text='{kind}'>"
        + "".join(f"<outline xmlUrl='{u}'/>" for u in urls)
        + "</outline>"
        for kind, urls in folders.items()
    )
    (tmp_path / "all.opml").write_text(f"<opml><body>{''.join(outlines)}</body></opml>")
    configure(workspace, "[fetching]\ndelay_seconds = 0")
    with tinyproxy(tmp_path, "desk", PROXY_PASSWORD) as port:
        proxy = f"http://desk:{PROXY_PASSWORD}@127.0.0.1:{port}"
        for name, value in {**VARIABLES, "NEXTPOLL_PROXY": proxy}.items():
            monkeypatch.setenv(name, value)
        feedless = [*addresses("news", "news.xml"), *addresses("plain", "plain.xml")]
        run("add", tmp_path / "all.opml", *feedless, *addresses("page", ""), "--full-text")
        run("add", *addresses("basic"), "--basic", "WIRE_LOGIN", "--tag", "wire")
        run("add", *addresses("bearer"), "--bearer", "WIRE_TOKEN", "--tag", "wire")
        run("add", *addresses("header"), "--header", "X-Api-Key:WIRE_KEY", "--tag", "wire")
        run("override", "tag:wire", "--full-text")
        run("pause", "tag:feed", "tag:secure")
        run("collect")
        run("resume", "tag:feed", "tag:secure")
        for paper in papers.values():
            paper.publish()
        papers["bearer-0"].stories[1].title = "Corrected"
        papers["feed-0"].stories[0].answer = Response(status=402)
        polled = run_apart("poll", "--once")

    assert "Feeds polled: 100, requests: 100, new posts: 150." in polled
    assert "Articles stored: 169, left as teasers: 1, requests: 170." in polled
    posts = table("posts")
    whole = Counter(
        post["feed_id"].split("/")[3].partition("-")[0] for post in posts if post["full_text"]
    )
    feedless = ("news", "plain", "page")
    expected = {kind: count * (1 if kind in feedless else 2) for kind, count in KINDS.items()}
    assert whole == expected | {"feed": 79}
    assert all(post["title"] for post in posts)
    assert [row["title"] for row in table("versions")] == ["Harbour story 0 breaks", "Corrected"]
    assert {row["reason"] for row in table("articles")} == {None, "it is behind a paywall"}
    assert len(table("feeds", "tag:wire")) == 12
    assert "169 stored" in run("status") and "${NEXTPOLL_FEED_TOKEN}" in run("opml")
    run("stream", "--changes")

    # All went through the proxy, and each secret only to its own server.
    log = (tmp_path / "proxy.log").read_text()
    assert f"CONNECT {servers['secure'].url[8:]} " in log
    for kind, server in servers.items():
        assert kind == "secure" or all("tinyproxy" in r.headers["Via"] for r in server.requests)
        received = "".join(f"{request.target}{request.headers}" for request in server.requests)
        numbers = {"bearer": "3", "header": "4", "token": "5"}.get(kind, "")
        assert [n for n in "12345" if f"hush-{n}" in received] == list(numbers)
        assert (LOGIN in received) == (kind == "basic") and "/thief" not in received

    kept = all_that_is_kept(workspace.home) + "".join(said).encode()
    assert b"WIRE_TOKEN" in kept and b"For Bearer REDACTED" in kept
    proxy_login = base64.b64encode(f"desk:{PROXY_PASSWORD}".encode())
    assert [secret for secret in (b"hush", LOGIN.encode(), proxy_login) if secret in kept] == []
    assert column(workspace, "SELECT count(*) FROM schedules WHERE failures > 0") == [0]
