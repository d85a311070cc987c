"""The commands, through Dagster and real child processes, against local servers."""

import contextlib
import csv
import io
import threading
import zlib
from urllib.parse import quote, quote_plus

import pytest

from tests.support import kill_group, wait_until
from tests.support.collection import column, served_ids, sign_in, stored_ids, watch
from tests.support.platforms import DOUBLES, Reply, account
from tests.support.platforms.base import START, Held


def exported(cli, table, *options):
    return list(csv.DictReader(io.StringIO(cli("export", table, *options).out)))


def discover(cli, double, *options, status=0):
    where = ("--platform", double.platform, "--base-url", double.url, "--delay", 0)
    return cli("discover", *where, *options, status=status)


@pytest.fixture
def keyword_file(tmp_path):
    path = tmp_path / "keywords.txt"
    path.write_text("birds\r\n\r\n# Not this\r\nmaps\r\nBirds\r\n", "utf-8-sig")
    return path


@pytest.mark.postgres
def test_killed_mid_page_then_two_workers_finish(cli, spawn, workspace):
    in_flight, killed = threading.Event(), threading.Event()

    def stall():
        in_flight.set()
        killed.wait()

    accounts = [account(number, posts=30) for number in range(2, 6)]
    with DOUBLES["bluesky"](accounts, limits={"requests": (12, 2)}, page_cap=4) as double:
        watch(workspace, double)
        double.faults.extend([None, None, "empty", None, Held(stall)])
        victim = spawn("collect", "--delay", 0)
        wait_until(in_flight.is_set)
        kill_group(victim)
        killed.set()
        assert len(stored_ids(workspace)) == 8

        # The second starts while the first holds a task, and the first goes on when both do.
        double.faults.append(Held(lambda: wait_until(lambda: len(double.requests) > 7)))
        other = spawn("collect", "--delay", 0)
        wait_until(lambda: len(double.requests) > 5)
        cli("collect", "--delay", 0)
        assert other.wait() == 0

    assert stored_ids(workspace) == served_ids(double)
    answered = [r.target for _, r, response in double.exchanges if response.status == 200]
    assert len(answered) - len(set(answered)) == 1  # Only the page that was in flight.


def test_discover_estimates_records_ranks_and_samples(cli, workspace, monkeypatch, keyword_file):
    accounts = [account(n, about="birds and maps" if n % 3 else "birds") for n in range(2, 14)]
    with DOUBLES["x"](accounts, page_cap=5) as double:
        options = ("--keywords", keyword_file, "--sample", 4)
        estimate = discover(cli, double, *options, "--dry-run", "--per-keyword", 250).out
        assert "2 keywords takes up to 6 calls" in estimate and "up to $5.00" in estimate
        monkeypatch.delenv("NEXTPOLL_X_USER_TOKEN", raising=False)
        assert "Set NEXTPOLL_X_USER_TOKEN" in discover(cli, double, *options, status=1).err
        assert not double.requests

        sign_in(monkeypatch, double)
        stopped = discover(cli, double, *options, "--max-requests", 2)
        assert "up to $2.00" in stopped.err and "watches 0 of them" in stopped.out
        assert "Found 12 profiles with 3 requests" in discover(cli, double, *options).out
        sample = column(workspace, "SELECT feed_id FROM feeds ORDER BY key")
        assert "with 0 requests" in discover(cli, double, *options[:2], "--sample", 6).out

    larger = column(workspace, "SELECT feed_id FROM feeds ORDER BY key")
    assert len(sample) == 4 and len(larger) == 6 and larger[:4] == sample != sorted(sample)
    hits = [(hit["keyword"], hit["rank"], hit["handle"]) for hit in exported(cli, "search_hits")]
    assert hits == [
        (keyword, str(rank), found.name)
        for keyword in ("birds", "maps")
        for rank, found in enumerate(double.matching(keyword), 1)
    ]
    assert [bool(row["feed_id"]) for row in exported(cli, "profiles")].count(True) == 6


def test_no_credential_is_written_anywhere(cli, workspace, monkeypatch, keyword_file):
    author = account(2, posts=3, about="birds")
    author.publish(START + 99_999, replies=[Reply(11), Reply(12), Reply(13)], reposters=[30])
    said, secrets = [], ["rejected-youtube-key", DOUBLES["facebook"].proof]
    with contextlib.ExitStack() as stack:
        for platform in ("mastodon", "youtube", "x", "facebook"):
            double = stack.enter_context(DOUBLES[platform]([author], page_cap=2))
            if platform == "mastodon":
                double.require_token()
            sign_in(monkeypatch, double)
            secrets += double.environment.values()
            watch(workspace, double)
            double.faults.extend([None, "drop", "5xx", "garbage"])
        said.append(discover(cli, double, "--keywords", keyword_file))
        said.append(cli("collect", "--interactions", "--delay", 0))
        monkeypatch.setenv("NEXTPOLL_YOUTUBE_API_KEY", secrets[0])  # The server quotes it.
        said.append(cli("collect", "--interactions", "--delay", 0, status=1))
    tables = ("posts", "profiles", "comments", "reposts", "reactions", "search_hits")
    said += [cli("export", table) for table in tables]

    assert "Set NEXTPOLL_YOUTUBE_API_KEY" in said[2].err
    assert all(len(outcome.out.splitlines()) > 1 for outcome in said[3:])
    bodies = [*map(zlib.decompress, column(workspace, "SELECT body FROM raw_responses"))]
    assert any(b"access_token=REDACTED" in body for body in bodies)
    files = [path for path in workspace.home.rglob("*") if path.is_file()]
    assert any("dagster" in path.parts for path in files)
    written = b"".join([*bodies, *(path.read_bytes() for path in files), repr(said).encode()])
    for secret in secrets:
        for form in (secret, quote(secret), quote_plus(secret)):
            assert form.encode() not in written


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["collect"], "nextpoll add"),
        (["discover", "--platform", "myspace"], "bluesky, facebook"),
        (["discover", "--platform", "x", "--base-url", "http://127.0.0.1:1"], "--keywords FILE"),
        (["discover", "--platform", "x", "--base-url", "ftp://127.0.0.1"], "base URL"),
        (["keywords", "not an address"], "not a web address"),
        (["delete", "nobody"], "export feeds"),
        (["expire", "--days", "3"], "has no feeds"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, words):
    (line,) = cli(*arguments, status=1).err.splitlines()

    assert words in line
